# Saves more and hides more: the model has to recall, or read files again, more often.
version: 1
extends: default
planner: {working_set: 0}
stages:
  - use: reduce
    with: {min_size: 1KiB}
  - use: pack
    with: {cut_above: 2KiB}
  - use: compact
    with: {answers: 0, digests: 2000}
