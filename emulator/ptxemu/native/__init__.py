"""The native engine: an interpreter whose handlers are the instructions' own meanings, traced to LLVM.

It works on the same batch as the NumPy engine, and hands back to it each step that it has no handler for
or that would fault. So a fault is raised by the same code on either engine.
"""
