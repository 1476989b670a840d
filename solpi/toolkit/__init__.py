"""Public helpers for plugins. The built-in stages and the visual package use no others."""
