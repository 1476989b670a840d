"""The scene map (named objects, cameras and lights), and what a camera sees of it."""
