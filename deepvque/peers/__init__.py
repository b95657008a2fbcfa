"""Other metrics, on the frames that our reader paired."""
