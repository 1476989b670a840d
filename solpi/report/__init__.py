"""One self-contained HTML page on a session or a replay."""
