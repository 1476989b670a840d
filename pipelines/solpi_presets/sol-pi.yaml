# SoL-Pi's published rules, as near as these stages come. Its reducer needs a `model`.
version: 1
planner: {working_set: 20000}
stages:
  - fuse
  - use: reduce
    with: {min_size: 4KiB}
  - sol-pi-pack
  - use: compact
    with: {only_at_steps: true}
