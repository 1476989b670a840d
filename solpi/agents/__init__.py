"""Providers' wire formats and other agents' transcripts, to and from ours."""
