"""The middle of the two apple pipelines: from photos to features, a mask and a classifier."""
