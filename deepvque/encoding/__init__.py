"""Choosing between encodes."""
