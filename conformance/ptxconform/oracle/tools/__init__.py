"""What the families compute with: exact floats, mnemonics, operands and texels."""
