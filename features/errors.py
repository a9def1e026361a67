"""The error for anything that a user can put right."""


class InputError(ValueError):
    """Bad input. The message gives the cause and the cure; commands show it with no traceback."""
