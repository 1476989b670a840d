"""This machine: its disk, shell, keys and image files, and the permission to use them."""
