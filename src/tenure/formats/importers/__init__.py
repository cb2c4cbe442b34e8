"""Other systems' records, turned into scenarios."""
