"""`solpi proxy`: a pipeline between an agent and its provider."""
