"""Architecture search over the 16-gene CNN, and the engine for every search."""
