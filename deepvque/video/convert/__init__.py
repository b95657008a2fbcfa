"""From frames to upright pictures of one size, in the reference's colours."""
