"""The shipped pipeline presets, as YAML files beside this one."""
