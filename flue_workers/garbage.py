"""Tunes the garbage collector for a server process."""

import gc

_YOUNG_OBJECTS = 20_000


def collect_less_often() -> None:
    """At the default of 700, most of what a request allocates is scanned while it is still in use."""
    gc.set_threshold(_YOUNG_OBJECTS)
