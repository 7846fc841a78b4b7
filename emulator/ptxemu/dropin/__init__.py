"""Libraries that stand in for gpuocelot and for the CUDA driver: small C shims in front of Python."""
