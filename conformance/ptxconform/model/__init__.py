"""The data that flows through the suite: tables, probes, launches and answers."""
