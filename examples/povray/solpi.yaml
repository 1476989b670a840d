version: 1
extends: scene
stages:
- use: fuse
  with:
    after:
    - changed:
      - ./scene.pov
      - '*.inc'
      run: povray '+I"scene.pov"' +Orender.png +W640 +H480 +A -D -V -GS -GR
- use: visual
  with:
    watch:
      render: render.png
      reference: reference.png
