"""Textures and surfaces, and what the texture unit does with them."""
