"""The middle of the almond pipeline: sizing the search, its trials, and the choice of a winner."""
