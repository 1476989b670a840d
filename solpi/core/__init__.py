"""Values and pure rules, which know no provider, no agent and no machine."""
