"""Where the distorted picture lies."""
