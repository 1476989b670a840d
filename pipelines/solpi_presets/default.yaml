# For everyday work.
version: 1
planner: {lifetimes: true, polls: 4}
stages:
  - fuse
  - reduce
  - tighten
  - pack
  - compact
