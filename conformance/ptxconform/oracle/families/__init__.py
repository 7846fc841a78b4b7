"""The answers of each census family, laid out as `probes.families` is."""
