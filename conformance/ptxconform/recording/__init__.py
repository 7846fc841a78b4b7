"""Turns a GPU into a pack: runs each probe twice, keeps the card's answers, and measures its SFU rows."""
