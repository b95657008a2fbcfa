"""From frames to upright pictures of one size, in the reference's colours.

`normalise` takes each frame. `colour_plan` decides what its colours need, `ycbcr` converts depth, range and matrix, and
`primaries` the colour space, where that differs. `pair_checks` learns what only two pictures side by side can show.
"""
