"""The lane vocabulary, and the arithmetic that instructions share."""
