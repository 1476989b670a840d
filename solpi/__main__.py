"""`python -m solpi`."""

import sys

from solpi.cli import main

if not sys.flags.safe_path:
    del sys.path[0]  # The working folder: a project's code must not be imported unapproved.
main()
