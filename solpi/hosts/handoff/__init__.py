"""Hand a task from Claude Code or Codex to a detached run, and get its result back."""
