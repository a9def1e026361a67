"""Keeping passwords in addresses out of everything that is shown or stored."""

import re

# People do not always escape a password, so it may hold anything, and runs to the last @.
# The exception is `http://host:8000/a@b`, where the colon brings a port.
_PORT = r"(?:(?<=http://)|(?<=https://))[^\s/:]*:\d+[/\s]"
_USER = re.compile(rf"(?<=://)(?!{_PORT})(?:[^\s/:]*:.*@|[^\s/]*@)")
_QUERY = re.compile(r"(://[^\s?]*)\?[^\s'\"]+")


def redacted(text: str) -> str:
    """`text` without the user, password or query (which may hold a token) of any URL in it."""
    return _QUERY.sub(r"\1", _USER.sub("", text))
