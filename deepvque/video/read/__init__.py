"""From a file, a pipe or an array to the frames that it says to show.

An ordinary file passes `sources`, `bytestream`, `demuxing` (with `containers`), `decoding`, `unpacking` and `inputs`.
The other modules read rarer kinds.
"""
