"""Aligning in space: finding black bars, and a shift, crop or pad of the distorted picture.

quick_check   the first frames of most pairs show that there is nothing to find
search        reads an excerpt of both inputs, and tries each explanation of their shapes
registration  measures which frames of the excerpts match best, and where
proof         accepts a move only if frames all through the excerpt bear it out
framing       describes the move, in whole pixels
borders       finds bars; undoes the move in each frame, and counts what was left out or lost
"""
