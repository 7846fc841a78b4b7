"""Shows results to people. Every report is made from `results.Results` alone."""
