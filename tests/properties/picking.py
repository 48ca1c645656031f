"""Ids are random and break the ledger's ties, so nothing that Hypothesis draws may depend on the ledger."""

import functools

from hypothesis import strategies as st

picks = st.integers(0, 7)


def pick(options, number):
    """Counts from the newest."""
    return options[-1 - number % len(options)]


def only_if(applies):
    """Skips a rule where Hypothesis's `precondition` would change which rules it draws from."""

    def decorate(step):
        @functools.wraps(step)
        def step_if_it_applies(machine, *args, **kwargs):
            if applies(machine):
                step(machine, *args, **kwargs)

        return step_if_it_applies

    return decorate
