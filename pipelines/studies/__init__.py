"""The papers' comparisons. Each of `almonds`, `scab` and `leaves` has `announce` and `compare`."""
