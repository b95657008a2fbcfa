"""Full-reference video quality."""
