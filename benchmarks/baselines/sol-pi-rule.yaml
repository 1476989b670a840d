# SoL-Pi's pack rule alone.
stages: [sol-pi-pack]
