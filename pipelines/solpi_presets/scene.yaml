# For correcting a scene against a reference image.
version: 1
extends: default
stages:
  - use: fuse
    with: {then_run: false} # `watch` renders by itself
  - use: compact
    with: {plan: false} # the findings are the plan
  - use: reduce
    with: {min_size: 1KiB} # a renderer prints its banner on every pass
  - visual
