"""Golden vectors on disk: the pack format, JSON Lines cases, and how several sources combine."""
