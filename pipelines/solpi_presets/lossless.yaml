# Hides nothing: results are only said in fewer tokens, and history is never rewritten.
version: 1
planner: {lifetimes: true, polls: 4}
stages:
  - tighten
