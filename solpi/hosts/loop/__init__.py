"""solpi's own agent: the loop, the model client, and the read, write, edit and bash tools."""
