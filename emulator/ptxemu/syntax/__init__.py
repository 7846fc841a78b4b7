"""Text to syntax tree. Nothing here knows what an instruction means."""
