"""Runs many forms, or one instruction, on a target."""
