"""`frames`: pick frames from a video."""
