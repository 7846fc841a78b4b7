"""The probes of each census family, a module or a package for each. `arithmetic` serves float and half."""
