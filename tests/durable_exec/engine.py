"""This runtime as Pydantic AI's conformance suites see an engine: real attempts on a real ledger.

Each agent runs in a workflow that then waits for an event. To recover the run is to send that event,
so that a new runtime replays the workflow from what the ledger holds.
"""

import time
from contextlib import asynccontextmanager
from pathlib import Path

from pydantic_ai.durable_exec.conformance import EngineRun

from flue_workers import App
from flue_workers.address import Address
from flue_workers.conversation.inputs import Message
from flue_workers.durable_exec import FlueDurability
from flue_workers.engine.attempt.attempt import attempt
from flue_workers.engine.dispatch.admission import admit
from flue_workers.engine.dispatch.drive import drive_pass
from flue_workers.ids import new_id
from flue_workers.ledger import effects, migrations
from flue_workers.ledger.cluster import workers
from flue_workers.ledger.cluster.agenda import agenda
from flue_workers.ledger.db.connect import open_database
from flue_workers.ledger.submissions import steps
from flue_workers.ledger.submissions.admission import AdmitRequest
from flue_workers.ledger.waits import events
from flue_workers.testing.offline import OfflineRuntime
from tests.support import query


class Engine:
    name = "Flue Workers"

    def __init__(self, url):
        self._url = url
        self._app = App()
        self._outputs = []

    def durability(self):
        return FlueDurability()

    async def run(self, agent, prompt):
        @self._app.workflow("suite")
        async def suite(me):
            try:
                self._outputs.append((await agent.run(prompt)).output)
            except Exception as error:
                self._outputs.append(error)
            while True:
                await me.wait_for("recover")

        request = AdmitRequest(agent=self._app.agents["suite"], message=Message(""))
        async with self._worker() as runtime:
            self._uid = (await admit(runtime, Address.root("default", "suite", new_id("run")), request)).uid
        return self._report(request.id)

    async def recover(self, run, *, after=None):
        if after is not None:
            self._forget_all_after(run.id, self._units()[after - 1])
        async with self._worker() as runtime:
            await runtime.write(events.send, self._uid, self._app.agents["suite"], "recover", None, None)
        return self._report(run.id)

    @asynccontextmanager
    async def _worker(self):
        """After the block, it works until the run is parked."""
        runtime, due = OfflineRuntime(self._app, Path("unused"), time.time), []
        runtime.ledger = open_database(self._url)
        runtime.after_commit.append(
            lambda done: due.extend(each for each in done if isinstance(each, effects.AttemptDue))
        )
        try:
            await migrations.migrate(runtime.ledger)
            terms = {"name": "suite", "slots": 1, "agents": ["suite"], "draining": False, "lease": 1e6}
            await runtime.write(workers.heartbeat, "suite", **terms)
            yield runtime
            while due or any(await runtime.read(agenda)):
                await (self._attempt(runtime, due.pop().claim) if due else drive_pass(runtime))
        finally:
            await runtime.close()

    async def _attempt(self, runtime, claim):
        assert await attempt(runtime, claim) == "waiting"
        self._steps = await runtime.read(steps.of_submission, claim.submission)

    def _units(self, outcome="completed"):
        return sorted(
            (each for each in self._steps if each.outcome == outcome), key=lambda each: each.ended_at
        )

    def _forget_all_after(self, submission_id, last):
        later = f"submission_id = '{submission_id}' AND ended_at > {last.ended_at!r}"
        query(self._url, f"DELETE FROM flue_steps WHERE {later}")

    def _report(self, submission_id):
        units, failed = (
            [each.name.partition(": ")[2] for each in self._units(outcome)]
            for outcome in ("completed", "failed")
        )
        return EngineRun(submission_id, self._outputs.pop(), units, failed=failed)
