# Hides nothing: results are only said in fewer tokens, and history is never rewritten.
version: 1
stages:
  - tighten
