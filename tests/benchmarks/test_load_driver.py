"""The benchmarks' driver counts only right replies, and still fits the server. No speed is judged."""

import pytest

from ops.benchmarks import recovery, report
from ops.benchmarks.load import scenarios
from ops.benchmarks.load.measure import measure
from ops.benchmarks.load.turn import Turn
from ops.benchmarks.systems import OURS, bench_with_model


@pytest.mark.parametrize(
    ("deltas", "outcome", "verdict"),
    [
        ([(1, "w0 "), (2, "w1 ")], "completed", "ok"),
        ([(1, "w0 "), (1, "w0 "), (2, "w1 ")], "completed", "ok"),
        ([(1, "w0 "), (2, "w0 "), (3, "w1 ")], "completed", "wrong"),
        ([(1, "w0 ")], "completed", "wrong"),
        ([(1, "w0 w1 ")], "failed", "wrong"),
        ([(1, "w0 w1 ")], None, "lost"),
    ],
)
def test_verdicts(deltas, outcome, verdict):
    turn = Turn(2, submission_id="s")
    turn.apply({"type": "message-started", "messageId": "m", "submissionId": "s"})
    for batch, text in deltas:
        delta = {"type": "message-delta", "kind": "text", "messageId": "m", "delta": text}
        turn.apply(delta | {"position": {"batch": batch, "index": 0}})
    if outcome:
        turn.apply({"type": "submission-settled", "submissionId": "s", "outcome": outcome})
    assert turn.verdict == verdict


def test_a_run_with_a_wrong_reply_gives_no_figure():
    def run(system, number, speed, ok=9):
        fields = {"benchmark": "throughput", "system": system, "round": number, "settled_per_s": speed}
        return fields | {"count": 9, "ok": ok}

    runs = [run(OURS, 0, 6), run("flue", 0, 2), run(OURS, 1, 900, ok=8), run("flue", 1, 4)]
    assert "| 6.00 (6.00\N{EN DASH}6.00) | 3.00 (2.00\N{EN DASH}4.00) |" in report.figures_table(runs)
    assert "| 3.00 (3.00\N{EN DASH}3.00) |" in report.ratios_table(runs)


def test_it_drives_this_project_through_a_load_and_a_kill(monkeypatch):
    monkeypatch.setattr(recovery, "STREAM_WORDS", 50)
    with bench_with_model() as bench, bench.start(OURS) as system:
        assert measure(system, scenarios.throughput, 4)["ok"] == 4
        killed = recovery.restart(bench, system)
    assert (killed["ok"], killed["model_requests"]) == (1, 2)
