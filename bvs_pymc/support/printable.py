"""Make a user's text safe to show: it can then neither drive a terminal nor hide its own end."""

import re

# Control characters, line separators, and the marks that reverse the direction of text.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: object) -> str:
    """Return `text` on one line, with each control character spelled out as in Python."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], str(text))
