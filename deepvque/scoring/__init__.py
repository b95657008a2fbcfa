"""From a pair of videos to a `Result`."""
