"""`fit`: change the numbers in a scene until its render matches a reference."""
