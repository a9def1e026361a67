"""Photos to arrays to vectors. Knows nothing of Ray, MLflow or searching."""
