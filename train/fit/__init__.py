"""How the recipes learn from their examples."""
