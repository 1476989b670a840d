"""`frames`: the frames of a video that are worth a look."""
