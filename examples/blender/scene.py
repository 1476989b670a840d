import bpy


def paint(red, green, blue):
    material = bpy.data.materials.new("paint")
    material.use_nodes = True
    colour = material.node_tree.nodes["Principled BSDF"].inputs["Base Color"]
    colour.default_value = red, green, blue, 1
    bpy.context.object.data.materials.append(material)


bpy.data.objects.remove(bpy.data.objects["Cube"])
bpy.context.scene.render.engine = "CYCLES"
bpy.context.scene.cycles.samples = 16
bpy.context.scene.view_settings.view_transform = "Standard"

bpy.ops.mesh.primitive_plane_add(size=40)
paint(0.5, 0.5, 0.5)
bpy.ops.mesh.primitive_monkey_add(size=1.8, location=(-1, -1, 1), rotation=(0, 0, 1))
paint(0.8, 0.3, 0.05)
bpy.ops.mesh.primitive_cube_add(size=1.2, location=(1, 1.3, 0.6))
paint(0.05, 0.2, 0.7)
bpy.ops.mesh.primitive_ico_sphere_add(subdivisions=4, radius=0.4, location=(2, -1, 0.4))
paint(0.5, 0.6, 0.1)
