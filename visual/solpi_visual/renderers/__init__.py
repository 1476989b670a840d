"""One plugin for each kind of scene."""
