"""What the families build their probes from: kernel frames, operands and images."""
