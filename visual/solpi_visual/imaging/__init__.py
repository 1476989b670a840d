"""Load images and video frames, work with boxes and pixel arrays, and draw labels."""
