"""Runs a program: memory, launches, scheduling and faults."""
