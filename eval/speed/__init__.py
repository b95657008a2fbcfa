"""What the commands cost in time and memory. `python -m eval.speed` times scoring."""
