"""From a YAML file to a pipeline: its schema, located diagnostics and trust."""
