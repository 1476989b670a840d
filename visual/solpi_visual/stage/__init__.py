"""The `visual` stage: what a model is told, offered and shown."""
