"""One file for each provider, with all that solpi knows of it; and the model client."""
