# For correcting a scene against a reference image.
version: 1
extends: default
stages:
  - visual
