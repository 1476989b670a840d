"""What drives a pipeline. A host translates, and holds no saving logic."""
