"""Holds recordings against today's probes and oracle, and says what they show."""
