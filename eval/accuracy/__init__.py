"""Whether the scores are right. `python -m eval.accuracy` sets them against viewers."""
