"""Lining two videos up from their pixels. docs/architecture.md has the design."""
