version: 1
extends: scene
stages:
  - use: visual
    with:
      watch: # rendered and compared after every change
        scene: scene.py
        reference: reference.png
        render: render.png
