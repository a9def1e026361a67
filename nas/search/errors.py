"""The error for a search that cannot give an answer."""


class SearchError(RuntimeError):
    """No candidate is possible, or every trial failed. The message gives the cause."""
