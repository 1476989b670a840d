version: 1
extends: scene
stages:
- use: fuse
  with:
    after:
    - changed:
      - ./scene.py
      run: blender -b --factory-startup --python-exit-code 1 -P ./scene.py --python-exit-code 1 --python-expr
        'import bpy, os, _cycles; s = bpy.context.scene; r = s.render; r.resolution_x, r.resolution_y,
        r.resolution_percentage = 480, 360, 100; s.cycles.use_denoising &= _cycles.with_openimagedenoise;
        r.image_settings.file_format = "PNG"; r.filepath = os.path.abspath("render.png"); bpy.ops.render.render(write_still=True)'
- use: visual
  with:
    watch:
      render: render.png
      reference: reference.png
