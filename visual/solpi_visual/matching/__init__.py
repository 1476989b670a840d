"""Find where a scene's objects and cameras must go for their outlines to lie on a reference's."""
