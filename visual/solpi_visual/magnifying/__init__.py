"""`magnify`: enlarged crops, cached with their receipts."""
