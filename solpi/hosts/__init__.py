"""Ways to drive a pipeline other than our own agent. They translate, and hold no saving logic."""
