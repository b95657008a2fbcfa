"""Which distorted frame is on screen when."""
