"""`compare`: align two pictures, find where they differ, and measure what is there."""
