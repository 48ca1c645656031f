"""The soak's verdict tells a level figure from a rising one."""

import pytest

from ops.benchmarks.soak.verdict import RULES, still_rising

WINDOWS = range(30)


@pytest.mark.parametrize(
    ("name", "figure", "rising"),
    [
        ("dead_rows", lambda at: {"submissions": at % 4 * 4000}, []),
        ("dead_rows", lambda at: {"submissions": 100_000 + at * 4000}, ["dead_rows submissions"]),
        ("pss_mb", lambda at: {"api": 100 + min(at, 9) * 10}, []),
        ("pss_mb", lambda at: {"api": 100, "worker": 300 + at * 3}, ["pss_mb worker"]),
        ("first_token_ms", lambda at: {"p50": 900 if at == 25 else 20}, []),
        ("first_token_ms", lambda at: {"p50": 20 + at * 3}, ["first_token_ms p50"]),
        ("redis_keys", lambda at: at * 100, ["redis_keys"]),
    ],
)
def test_only_a_lasting_rise_fails(name, figure, rising):
    windows = [dict.fromkeys(RULES, 1) | {name: figure(at)} for at in WINDOWS]
    assert [each.partition(" rose ")[0] for each in still_rising(windows)] == rising
