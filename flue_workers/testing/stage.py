"""Plays a scenario once, standing in for the API, Celery and the clock. Jobs run one at a time."""

import time
from collections import deque
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from flue_workers.access import NOBODY
from flue_workers.address import Address
from flue_workers.app import App
from flue_workers.conversation.encoding import Json, jsonable, loads, present
from flue_workers.conversation.inputs import Message
from flue_workers.conversation.transcript import Transcript
from flue_workers.engine.attempt.attempt import attempt
from flue_workers.engine.dispatch.admission import admit
from flue_workers.engine.dispatch.drive import drive_pass
from flue_workers.engine.instance.live_instance import LiveInstance
from flue_workers.ledger import effects, stream
from flue_workers.ledger.cluster import workers
from flue_workers.ledger.cluster.agenda import agenda
from flue_workers.ledger.instances import instances, state
from flue_workers.ledger.reports import reports
from flue_workers.ledger.rows import Claim
from flue_workers.ledger.submissions import recovery, submissions
from flue_workers.ledger.submissions.admission import AdmitRequest
from flue_workers.ledger.waits import events, waits
from flue_workers.ledger.waits.answers import answer_request
from flue_workers.testing.job import Job
from flue_workers.testing.offline import OfflineRuntime
from flue_workers.testing.report import Run
from flue_workers.testing.scenario import Approve, Deny, Event, Say, Start, Step, Supply, Wait

_WORKER = "crash-test"
_FOREVER = 1e12


class Stage:
    def __init__(
        self, app: App, address: Address, ledger: Path, run: Run, sender: Say, initial_data: object
    ) -> None:
        """`sender` has the caller and context for messages that give none."""
        self._sender = sender
        self._initial_data = initial_data
        self._app = app
        self._address = address
        self._ledger = ledger
        self._run = run
        self._skipped_time = 0.0
        self._uid = self._last_submission = ""
        self._due: deque[effects.AttemptDue] = deque()
        self._tool_names: dict[str | None, str] = {}
        self._runtime = self._new_runtime()

    async def play(self, scenario: Sequence[Step]) -> None:
        try:
            await self._runtime.lifespan.enter()
            agents = list(self._app.agents)
            await self._runtime.write(
                workers.heartbeat,
                _WORKER,
                name=_WORKER,
                slots=1,
                agents=agents,
                draining=False,
                lease=_FOREVER,
            )
            for step in scenario:
                await self._take(step)
                await self._work_until_idle()
            await self._note_ending()
        finally:
            await self._runtime.close()

    def _new_runtime(self) -> OfflineRuntime:
        runtime = OfflineRuntime(self._app, self._ledger, lambda: time.time() + self._skipped_time)
        runtime.after_commit.append(self._observe)
        return runtime

    def _observe(self, done: Sequence[effects.Effect]) -> None:
        for effect in done:
            if isinstance(effect, effects.AttemptDue):
                self._due.append(effect)
            elif isinstance(effect, effects.Appended):
                calls = (chunk for chunk in loads(effect.chunks or "[]") if chunk["type"] == "tool-input")
                self._tool_names.update({call["toolCallId"]: call["toolName"] for call in calls})

    async def _take(self, step: Step) -> None:
        if isinstance(step, str | Say):
            await self._send(Say(step) if isinstance(step, str) else step)
        elif isinstance(step, Start):
            await self._send(Say(""), **present(input=jsonable(step.input)))
        elif isinstance(step, Event):
            agent = self._runtime.app.agents[self._address.hops[-1].agent]
            await self._runtime.write(events.send, self._uid, agent, step.name, jsonable(step.body), None)
        elif isinstance(step, Wait):
            self._skipped_time += step.seconds
        else:
            await self._respond(step)

    async def _send(self, step: Say, **options: object) -> None:
        context = self._sender.context if step.context is None else step.context
        message = Message(
            step.text,
            caller=step.caller or self._sender.caller or NOBODY,
            context=jsonable(context),
            options=options,
        )
        agent = self._app.agents[self._address.agent]
        request = AdmitRequest(agent=agent, message=message, initial_data=self._initial_data)
        self._uid, self._last_submission = (
            (await admit(self._runtime, self._address, request)).uid,
            request.id,
        )

    async def _respond(self, step: Approve | Deny | Supply) -> None:
        requests = await self._runtime.read(reports.open_requests, self._uid)
        if request := next((each for each in requests if each.call.tool_name == step.tool), None):
            await self._answer(request.id, step.answer())
        elif self._run.crash is None:
            # After a crash this is no fault: a call that was reported as cut off asks for nothing.
            waiting = ", ".join(each.call.tool_name for each in requests) or "none"
            self._run.faults.append(f"{step} found no request to answer (open requests: {waiting})")

    async def _answer(self, request_id: str, answer: Json) -> None:
        instance = await self._runtime.read(instances.get, self._uid)
        assert instance is not None
        await self._runtime.write(answer_request, instance, request_id, answer)

    async def _work_until_idle(self) -> None:
        while True:
            if self._due:
                await self._perform(self._due.popleft())
            elif any(await self._runtime.read(agenda)):
                await drive_pass(self._runtime)
            elif not await self._rule_on_interrupted():
                return

    async def _perform(self, due: effects.AttemptDue) -> None:
        runtime = self._runtime
        source = partial(self._source, await self._function_of(due.claim))
        await Job(runtime, self._run, source).perform(attempt(runtime, due.claim))
        if runtime.is_killed:
            await runtime.close()
            self._runtime = self._new_runtime()
            await self._runtime.lifespan.enter()
            # Whatever the dead worker held lapses meanwhile.
            self._skipped_time += runtime.settings.lease
            await self._runtime.write(recovery.release, due.claim, "worker_lost")

    async def _function_of(self, claim: Claim) -> str | None:
        """Names the callback or workflow that the claim is for, if it is for one."""
        if claim.kind == "callback":
            return f"callback {(await self._runtime.read(submissions.message, claim.submission))['body']}"
        instance = await self._runtime.read(instances.get, claim.instance)
        return (
            f"workflow {instance.agent}" if instance and self._app.agents[instance.agent].workflow else None
        )

    def _source(self, function: str | None, call_id: str | None) -> str:
        if function:
            return function
        return f"tool {self._tool_names.get(call_id, '(private)')}" if call_id else "agent's own code"

    async def _rule_on_interrupted(self) -> bool:
        """Play a person who looks into a cut-off call, and has it rerun only if it took no effect."""
        for request in await self._runtime.read(reports.open_requests, self._uid):
            if request.call.kind == "interrupted":
                happened = request.call.id in self._run.calls_with_effects
                ruling = {"approved": False, "result": "It took effect."} if happened else {"approved": True}
                await self._answer(request.id, ruling)
                return True
        return False

    async def _note_ending(self) -> None:
        run, runtime = self._run, self._runtime
        transcript = Transcript((await runtime.read(stream.read_since, self._uid, 1)).chunks)
        run.messages, run.settlements = transcript.messages, transcript.settlements
        outcomes = {each["submissionId"]: each["outcome"] for each in run.settlements}
        run.outcome = outcomes.get(self._last_submission)
        own = [] if run.outcome else await runtime.read(waits.of_submission, self._last_submission)
        timed = [each for each in own if each.answer is None and each.call.kind in ("event", "sleep")]
        requests = await runtime.read(reports.open_requests, self._uid)
        run.waiting_for = [each.call.tool_name for each in (*requests, *timed)]
        run.has_ended = True
        if contents := await runtime.read(state.contents, self._uid):
            run.state = LiveInstance(runtime, contents).state
