"""The wait before a retry."""

import random
from collections import Counter

import pytest
from pydantic_ai.exceptions import ModelHTTPError

from flue_workers.engine.providers.backoff import pause_after


@pytest.fixture(autouse=True)
def seeded():
    random.seed(7)


def asking(seconds):
    return [ModelHTTPError(429, "any", retry_after=seconds)]


def test_it_is_the_longer_of_the_backoff_and_what_the_provider_asks():
    assert 0.5 <= pause_after(asking(0.12), 0, 900) <= 1
    assert 4 <= pause_after(asking(0.12), 3, 900) <= 8
    assert 60 <= pause_after(asking(60), 3, 900) <= 75
    assert 15 <= pause_after(asking(None), 5000, 900) <= 30


def test_a_fallback_waits_only_for_the_member_that_is_free_first():
    assert pause_after(asking(600) + asking(2), 0, 900) <= 2.5


def test_it_ends_with_retry_for():
    assert pause_after(asking(None), 9, 3) == 3
    assert pause_after(asking(None), 9, 0) is None
    assert pause_after(asking(3600), 0, 900) is None


@pytest.mark.parametrize("asked", [None, 60])
def test_replies_that_failed_together_do_not_come_back_together(asked):
    in_each_second = Counter(int(pause_after(asking(asked), 9, 900)) for _ in range(5000))
    assert max(in_each_second.values()) < 500
