"""Where and when a video is damaged. `locating.heatmap` is the way in."""
