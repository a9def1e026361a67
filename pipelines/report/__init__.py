"""Scores, plots, tables and the report page."""
