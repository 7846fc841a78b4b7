"""The instruction set: one module for each family, with forms, availability and meaning side by side.

`notation` explains how an instruction is declared. Every module here is imported on the first look-up.
"""
