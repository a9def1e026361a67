"""What every pipeline runs on: settings, run folder, Ray, progress and tracking."""
