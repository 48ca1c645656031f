"""Make other people's text safe to show on a terminal."""

import re

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Drop what could move the cursor, reorder text or start an escape. Keep newlines and tabs."""
    return _CONTROLS.sub("", text)
