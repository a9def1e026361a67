"""Keeping passwords in addresses out of everything that is shown or stored."""

import re

_USER = re.compile(r"(?<=://)[^\s]*@")
_QUERY = re.compile(r"(://[^\s?]*)\?[^\s'\"]+")


def redacted(text: str) -> str:
    """`text` without the user, password or query (which may hold a token) of any URL in it."""
    return _QUERY.sub(r"\1", _USER.sub("", text))
