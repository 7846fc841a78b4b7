"""CUDA's devices in plain Python, for a C binding to stand in front of. Start at `contexts.System`.

Everything takes and returns Python values, and a refusal is a `status.DriverError`. All state hangs from a
`System`, so several can live in one process. Enumerations keep the numbers that CUDA gives them.
"""
