"""What the recipes learn from: footage, its damaged copies, and their labels."""
