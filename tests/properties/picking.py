"""Ids are random, so Hypothesis is given only positions to replay."""

from hypothesis import strategies as st

picks = st.integers(0, 7)


def pick(options, number):
    """Counts from the newest."""
    return options[-1 - number % len(options)]
