"""`python -m solpi`."""

from solpi.cli import main

main()
