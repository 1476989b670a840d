"""`solpi demo`: a generated scene, corrected through the real loop, tools and renderer."""
