"""The work of the commands that make, compare and export packs."""
