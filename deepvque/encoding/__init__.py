"""Making encodes, and choosing between them."""
