"""Random programs with one legal result, compared between targets and shrunk when they differ."""
