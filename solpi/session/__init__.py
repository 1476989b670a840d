"""A session: an append-only log, and blobs named by SHA-256."""
