"""Runs the stages on new results and on old history, and enforces the rules that they obey."""
