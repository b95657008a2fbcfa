"""From a file, a pipe or an array to the frames that it says to show."""
