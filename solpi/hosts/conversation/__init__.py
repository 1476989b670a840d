"""Keeps a pipeline in step with a client that sends its whole history with every request."""
