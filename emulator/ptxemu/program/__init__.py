"""Syntax tree to a validated program: names resolved, operands checked, memory laid out."""
