# For correcting a scene against a reference image.
version: 1
extends: default
stages:
  - use: reduce
    with: {min_size: 1KiB} # a renderer prints its banner on every pass
  - visual
