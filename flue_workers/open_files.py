"""The limit on a process's open files, which counts its connections."""

import resource
from contextlib import suppress

_WANTED = (65_536, 10_240)  # macOS may refuse the first.


def raise_open_file_limit() -> None:
    """The usual limit is 1,024 or less."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in _WANTED:
        allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        with suppress(ValueError, OSError):
            if 0 <= soft < allowed:
                resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
            return
