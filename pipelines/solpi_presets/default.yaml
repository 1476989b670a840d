# For everyday work.
version: 1
stages:
  - fuse
  - reduce
  - tighten
  - pack
  - compact
