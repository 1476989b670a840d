"""Estimate how objects and cameras must move for their outlines to lie on a reference's edges."""
