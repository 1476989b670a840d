"""What the model is sent: the transcript after its edits, and what must stay in it."""
