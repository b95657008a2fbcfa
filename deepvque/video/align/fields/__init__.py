"""Whether an interlaced or telecined input must be made progressive."""
