"""Each test takes one safeguard out of the product, and aims the fault that it exists for.

The checker must object. Given the same faults with nothing taken out, it must not.
"""

from contextlib import contextmanager, suppress

import pytest

from ops.chaos_run.checker import check
from ops.chaos_run.deployment import Deployment
from ops.chaos_run.load import tool
from ops.chaos_run.run import Plan, Run
from ops.chaos_run.wire import GaveUp
from tests.support import query, until

pytestmark = pytest.mark.timeout(300)

FOR_GOOD = 600


class Scene:
    """One API and one worker, so that the victim is known."""

    def __init__(self, deployment):
        self.deployment = deployment
        self.run = Run(Plan(seed=0, submissions=1, faults=0, minutes=2), deployment)

    def logged(self, key, *events):
        return [each for each in self.deployment.effects() if each.key == key and each.event in events]

    def findings(self):
        return {(violation.finding, violation.path) for violation in check(self.run.audit())}

    def thaw_a_superseded_tool_and_callback(self):
        user, worker = self.run.user("clerk", "thawed"), self.deployment.processes["worker-1"]
        scheduler = self.run.user("clerk", "rung")
        user.send(f"tokens=2 {tool('tally', key='tally', seconds=FOR_GOOD)}")
        scheduler.send(f"tokens=2 {tool('remind', key='alarm', seconds=FOR_GOOD, times=1)}")
        scheduler.wait()
        until(lambda: self.logged("tally", "began") and self.logged("alarm", "signed"))
        worker.freeze()
        self.deployment.start("worker-2")
        user.wait()
        until(lambda: len(self.logged("alarm", "wrote")) == 1)
        worker.thaw()
        until(lambda: self.logged("tally", "wrote", "refused"))
        until(lambda: len(self.logged("alarm", "wrote", "refused")) == 2)

    def lose_a_task_message(self, *, patience):
        """A later message settles first, which shows that the deployment is not merely slow."""
        user, later = self.run.user("clerk", "lost"), self.run.user("clerk", "later")
        proxy = self.deployment.proxies["api-1", "redis"]
        proxy.cut()
        user.send("tokens=2")  # Admission makes the claim, and its message has no way out.
        self.deployment.processes["api-1"].kill()
        proxy.restore()
        self.deployment.start("api-1")
        later.send("tokens=2")
        later.wait()
        user.patience = patience
        with suppress(GaveUp):
            user.wait()

    def kill_during_a_charge(self):
        user = self.run.user("clerk", "charged")
        user.send(f"tokens=2 {tool('charge', key='charge', seconds=FOR_GOOD)}")
        until(lambda: self.logged("charge", "began"))
        self.deployment.processes["worker-1"].kill()
        self.deployment.start("worker-1")
        # Either the model is told and answers, or the charge begins again and would never end.
        until(lambda: len(self.logged("charge", "began")) > 1 or self.is_settled())
        user.abort()
        user.wait()

    def is_settled(self):
        return not query(self.deployment.database_url, "SELECT 1 FROM flue_submissions WHERE outcome IS NULL")


@contextmanager
def scene(*, without, lease=4):
    options = {"WITHOUT": without, "FLUE_LEASE": str(lease)}
    with Deployment("tests.chaos.weakened_app:app", apis=("api-1",), **options) as deployment:
        deployment.start("api-1", "worker-1")
        try:
            yield Scene(deployment)
        finally:
            print(*(process.log() for process in deployment.processes.values()))  # Shown if the test fails.


def test_the_checker_fails_without_the_fence_check():
    with scene(without="the_fence_check") as weakened:
        weakened.thaw_a_superseded_tool_and_callback()
        assert {
            ("stale write", f"/agents/clerk/{name}") for name in ("thawed", "rung")
        } <= weakened.findings()


def test_the_checker_fails_without_the_resending_of_lost_messages():
    # With a long lease, a slow heartbeat cannot free the claim by another road.
    with scene(without="resending", lease=FOR_GOOD) as weakened:
        weakened.lose_a_task_message(patience=3)
        assert weakened.findings() == {("stranded", "/agents/clerk/lost")}


def test_the_checker_fails_without_the_recording_of_tool_calls():
    with scene(without="recording_tool_calls") as weakened:
        weakened.kill_during_a_charge()
        assert ("tool repeated", "/agents/clerk/charged") in weakened.findings()


def test_the_checker_passes_the_same_faults_with_nothing_taken_out():
    with scene(without="") as intact:
        intact.lose_a_task_message(patience=60)
        intact.kill_during_a_charge()
        intact.thaw_a_superseded_tool_and_callback()
        assert intact.findings() == set()
