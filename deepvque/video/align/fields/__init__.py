"""Making an interlaced or telecined input progressive, where its partner's pixels show that it was made so.

signs        combs in one input's pixels, and what rates and timestamps suggest
matching     watches both inputs for those signs, and decides what is done to each
trial        tries each conversion on a few frames, against the partner
progressive  converts, with FFmpeg's filters, and drops a telecine's repeats
"""
