"""What a renderer knows of a scene: named objects, cameras and lights, and how they project."""
