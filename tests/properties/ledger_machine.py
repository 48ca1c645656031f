"""Clients, workers, the drive and the clock, taking turns in any order that Hypothesis likes.

The machine plays the attempts by calling the ledger's verbs.
"""

import json
import sys
from dataclasses import dataclass

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule
from pydantic_ai import Agent

from flue_workers import App
from flue_workers.address import Address
from flue_workers.conversation import chunks, settlements
from flue_workers.conversation.batch import Batch
from flue_workers.conversation.inputs import Message
from flue_workers.conversation.usage import Usage
from flue_workers.conversation.waits import Call
from flue_workers.errors import Refusal, Superseded
from flue_workers.ids import new_id
from flue_workers.ledger import stream
from flue_workers.ledger.instances import deletion, instances, state
from flue_workers.ledger.rows import Claim
from flue_workers.ledger.submissions import admission, attempts, fence, recovery, settling
from flue_workers.ledger.waits import parking
from flue_workers.ledger.waits.answers import answer_request
from flue_workers.schedule_spec import ScheduleSpec
from tests.properties.bench import LEASE
from tests.properties.ledger_oracle import MAX_ATTEMPTS, Oracle
from tests.properties.picking import only_if, pick, picks
from tests.properties.schedule_rules import ScheduleRules

TIMEOUT, SLOTS = 600, 2
WORKERS = ("a", "b")

app = App()
limits = {"timeout": TIMEOUT, "max_attempts": MAX_ATTEMPTS}
boss = app.agent("boss", Agent("test"), delegates=["helper"], **limits)
helper = app.agent("helper", Agent("test"), parents=["boss"], abort_grace=5, **limits)

addresses = st.sampled_from([Address.root("tenant", "boss", name) for name in "xy"])
policies = st.sampled_from(["join", "queue", "interrupt", "reject"])


@dataclass
class Run:
    """A claim that a worker has taken up."""

    claim: Claim
    head: int
    has_reply: bool

    def step(self):
        reply = f"reply_{self.claim.submission}"
        delta = chunks.message_delta(reply, "text", "word ")
        return Batch([chunks.message_started(reply, self.claim.submission), delta])


class LedgerMachine(Oracle, ScheduleRules):
    def __init__(self, bench):
        bench.empty()
        Oracle.__init__(self, bench)
        RuleBasedStateMachine.__init__(self)
        self.settings = bench.runtime.settings
        self.keys = {}
        self.alive_until = {}

    # Clients

    @initialize(address=addresses, delegations=st.sampled_from([2, 0, 0]), has_callback=st.booleans())
    def begin_with_an_attempt(self, address, delegations, has_callback):
        """Left to chance, few runs would get as far as a child or a callback."""
        self.heartbeat("a")
        self.admit(address, "queue", None, inline=True, is_batched=True)
        self.deliver(0)
        if delegations:
            self.park(0, approvals=0, delegations=delegations)
            self.drive()
            self.deliver(0)
        if has_callback:
            self.schedule(0, ScheduleSpec(every=1), key=None)
            self.pass_time(1, set(WORKERS))
            self.drive()
            self.deliver(0)

    @rule(
        address=addresses,
        policy=policies,
        key=st.sampled_from([None, None, "k"]),
        inline=st.booleans(),
        is_batched=st.booleans(),
    )
    def admit(self, address, policy, key, inline, is_batched):
        uid = self.uid_at(address)
        earlier, repeat = self.unsettled(uid), self.keys.get((uid, key)) if key else None
        request = admission.AdmitRequest(
            agent=boss,
            message=Message("hello"),
            when_busy=policy,
            idempotency_key=key,
            candidates=WORKERS if inline else (),
        )
        arguments = (admission.admit, address, [True], request, self.settings)
        if repeat:
            assert self.changing_nothing(*arguments).submission_id == repeat
        elif earlier and policy == "reject":
            assert self.changing_nothing(*arguments).type == "conversation_busy"
        else:
            batched = is_batched and self.write(admission.admit_many, [(address, request)], self.settings)[0]
            receipt = batched or self.write(*arguments)
            assert receipt.uid not in self.deleted and not receipt.deduplicated
            self.admitted[receipt.uid].append(receipt.submission_id)
            self.keys[receipt.uid, key] = receipt.submission_id
            self.aborted.update(row["id"] for row in earlier if policy == "interrupt")

    @rule(number=picks, alone=st.booleans())
    @only_if(lambda self: self.unsettled())
    def abort(self, number, alone):
        target = pick(self.unsettled(), number)
        line = self.unsettled(target["instance_uid"])
        assert self.write(settling.abort_submission, target["instance_uid"], target["id"] if alone else None)
        self.aborted.update(row["id"] for row in ([target] if alone else line))
        if target["status"] == "joined":
            self.aborted.add(line[0]["id"])

    @rule(number=picks, approved=st.booleans())
    @only_if(lambda self: self.approvals())
    def answer(self, number, approved):
        wait, given = pick(self.approvals(), number), {"approved": approved}

        def answer_at_the_root(tx):
            root = instances.get(tx, wait["instance_uid"]).address.lineage()[0]
            answer_request(tx, instances.find(tx, root), wait["id"], given)

        if wait["answer"] is None and wait["expires_at"] > self.bench.now:
            self.write(answer_at_the_root)
            assert [json.loads(row["answer"]) for row in self.approvals() if row["id"] == wait["id"]] == [
                given
            ]
        elif json.loads(wait["answer"] or "null") == given:
            assert self.changing_nothing(answer_at_the_root) is None
        else:
            assert self.changing_nothing(answer_at_the_root).type == "approval_conflict"

    @rule(number=picks)
    @only_if(lambda self: self.rows["instances"])
    def delete(self, number):
        top = pick(sorted(self.rows["instances"], key=self.age), number)
        below = [row["uid"] for row in self.rows["instances"] if row["parent_uid"] == top["uid"]]
        assert self.write(deletion.delete_at, Address.parse("tenant", top["path"]))
        self.deleted.update([top["uid"], *below])

    # Workers. A message may be delivered late, twice or never.

    @rule(worker=st.sampled_from(WORKERS))
    def heartbeat(self, worker):
        self.bench.beat(worker, SLOTS)
        self.alive_until[worker] = self.bench.now + LEASE

    @rule(number=picks)
    @only_if(lambda self: self.bench.messages)
    def deliver(self, number):
        claim = pick(self.bench.messages, number).claim
        if claim in self.untaken():
            self.start(claim)
        else:
            assert isinstance(self.changing_nothing(*self.starting(claim)), Superseded)

    @rule(number=picks)
    @only_if(lambda self: self.untaken())
    def deliver_promptly(self, number):
        self.start(pick(self.untaken(), number))

    @rule(number=picks, grouped=st.booleans(), answer_lost=st.booleans())
    @only_if(lambda self: self.live())
    def append(self, number, grouped, answer_lost):
        run = pick(self.live(), number)
        append = stream.Append.of(run.claim, run.head + 1, run.step())
        assert (
            self.write(stream.append_many, [append])[0]
            if grouped
            else self.write(fence.alone, stream.append_many, append)
        )
        if answer_lost:
            assert self.changing_nothing(fence.alone, stream.append_many, append).admitted_seq
        run.head, run.has_reply = run.head + 1, True
        assert self.batches(run.claim.instance)[-1]["chunks"] == append.chunks

    @rule(number=picks)
    @only_if(lambda self: self.live())
    def join(self, number):
        claim = pick(self.live(), number).claim
        joined = [each.submission_id for each in self.write(attempts.join, claim, 0)]
        behind = self.unsettled(claim.instance)[1:]
        assert joined == [row["id"] for row in behind[: len(joined)]], "One passed another in the line."
        assert all(row["may_join"] for row in behind[: len(joined)])

    @rule(number=picks)
    @only_if(lambda self: self.live())
    def finish(self, number):
        run = pick(self.live(), number)
        waiting = [row for row in self.unsettled(run.claim.instance) if row["status"] == "queued"]
        settled = self.write(*self.finishing(run, "done"))
        if settled == "more input":
            assert waiting[0]["may_join"] and self.is_current(run.claim)
        else:
            assert self.submission(run.claim.submission)["outcome"] == settled.outcome

    @rule(number=picks, approvals=st.integers(0, 2), delegations=st.integers(0, 2))
    @only_if(lambda self: self.live())
    def park(self, number, approvals, delegations):
        if not pick(self.live(), number).has_reply:
            self.append(number, grouped=False, answer_lost=False)
        claim = pick(self.live(), number).claim
        delegations *= self.submission(claim.submission)["agent"] == "boss"
        self.write(
            parking.park, claim, self.parking(approvals or not delegations, delegations), self.settings
        )
        children = [row for row in self.rows["submissions"] if row["instance_uid"] not in self.admitted]
        assert len(children) == (0 if claim.submission in self.aborted else delegations)
        for child in children:
            self.admitted[child["instance_uid"]].append(child["id"])
        assert not self.is_current(claim)

    @rule(
        number=picks, cause=st.sampled_from(["crashed", "crashed_among_others", "bystander", "handed_over"])
    )
    @only_if(lambda self: self.live())
    def crash(self, number, cause):
        claim = pick(self.live(), number).claim
        spent = self.submission(claim.submission)["crashes"]
        self.write(recovery.release, claim, cause)
        assert not self.is_current(claim)
        if cause != "crashed_among_others":
            assert self.submission(claim.submission)["crashes"] == spent + (cause == "crashed")

    @rule(number=picks, seconds=st.sampled_from([3, TIMEOUT * 2]))
    @only_if(lambda self: self.live())
    def postpone(self, number, seconds):
        claim = pick(self.live(), number).claim
        before = self.submission(claim.submission)
        self.write(parking.postpone, claim, seconds)
        after = self.submission(claim.submission)
        assert not self.is_current(claim) and after["crashes"] == before["crashes"]
        assert after["status"] == "settled" or after["deadline"] == before["deadline"]

    @rule(number=picks)
    @only_if(lambda self: len(self.live()) < len(self.runs))
    def write_when_superseded(self, number):
        run = pick([run for run in self.runs if not self.is_current(run.claim)], number)
        claim = run.claim
        append = stream.Append.of(claim, len(self.batches(claim.instance)) + 1, run.step())
        for refused in (
            (fence.alone, stream.append_many, append),
            (attempts.join, claim, 0),
            self.finishing(run, "late"),
            (parking.park, claim, self.parking(1, 1), self.settings),
            (state.lock, claim, "token", LEASE),
            (deletion.delete_at, Address.root("tenant", "boss", "x"), claim),
        ):
            with pytest.raises(Superseded):
                self.bench.write(*refused)
        assert self.bench.write(stream.append_many, [append]) == [None]
        self.changing_nothing(recovery.release, claim, "crashed")

    # The drive and the clock

    @rule(seconds=st.sampled_from([1, 6, LEASE + 1, TIMEOUT + 1]), beating=st.sets(st.sampled_from(WORKERS)))
    def pass_time(self, seconds, beating):
        self.bench.advance(seconds)
        for worker in sorted(beating):
            self.heartbeat(worker)

    @rule()
    def pass_every_deadline(self):
        self.pass_time(TIMEOUT + 1, {"a"})
        self.drive()

    @rule()
    def drive(self):
        """Passes until one changes nothing. By then nothing that is due may be left."""
        for _ in range(10):
            self.bench.drive()
            before, self.rows = self.rows, self.bench.dump()
            if before == self.rows:
                break
        else:
            raise AssertionError("The drive never comes to rest.")
        now, line = self.bench.now, self.unsettled() + self.unsettled_callbacks()
        assert all(row["due_at"] is None or row["due_at"] > now for row in self.rows["schedules"])
        alive = [worker for worker, until in self.alive_until.items() if until > now]
        running = [row for row in line if row["status"] == "running"]
        assert all(row["deadline"] > now for row in line if row["deadline"] is not None)
        assert all(
            row["deadline"]
            or (row["kind"], row["status"]) == ("callback", "ready")
            or row["time_left"] is not None
            for row in line
            if row["status"] in ("ready", "running", "waiting")
        )
        assert all(row["wake_at"] is None or row["wake_at"] > now for row in line)
        assert all(row["worker_id"] in alive for row in running)
        assert all(row["attempt_id"] or row["resend_at"] > now for row in running)
        waiting_kinds = {row["kind"] for row in line if row["status"] == "ready"}
        for worker in alive:
            kinds = [row["kind"] for row in running if row["worker_id"] == worker]
            assert kinds.count("callback") < SLOTS, "Callbacks have left no slot to messages."
            has_room = {"message"} | (set() if "callback" in kinds else {"callback"})
            assert len(kinds) >= SLOTS or not has_room & waiting_kinds, "Work waits although a slot is free."
        unanswered = [row for row in self.rows["waits"] if row["answer"] is None]
        assert {row["submission_id"] for row in unanswered} == {
            row["id"] for row in line if row["status"] == "waiting" and row["wake_at"] is None
        }
        assert all(row["child_id"] or row["expires_at"] > now for row in unanswered)

    def teardown(self):
        """Whatever has happened, a healthy worker and the drive settle everything that is left."""
        if sys.exception():  # Hypothesis also tears down after a failure, which this would hide.
            return
        while self.rows["schedules"]:
            self.cancel(0)
        if any(row["wake_at"] for row in self.unsettled()):
            self.pass_every_deadline()
        for _ in range(3 * len(self.unsettled() + self.unsettled_callbacks()) + 3):
            if not self.unsettled() + self.unsettled_callbacks():
                break
            self.pass_time(6, {"a"})
            self.drive()
            while any(
                row["answer"] is None and row["expires_at"] > self.bench.now for row in self.approvals()
            ):
                for number in range(len(self.approvals())):
                    self.answer(number, approved=True)
            for claim in self.untaken():
                self.start(claim)
            while self.live():
                self.join(0)
                self.finish(0)
            while self.live_callbacks():
                self.finish_callback(0)
        assert not self.unsettled() + self.unsettled_callbacks(), "These are stranded."
        self.guarantees_hold()

    @invariant()
    def after_every_step(self):
        self.guarantees_hold()

    # Helpers

    def write(self, verb, *args):
        result = self.bench.write(verb, *args)
        self.rows = self.bench.dump()
        return result

    def changing_nothing(self, verb, *args):
        """The verb's result, or its refusal."""
        try:
            result = self.bench.write(verb, *args)
        except (Refusal, Superseded) as refusal:
            result = refusal
        assert self.bench.dump() == self.rows
        return result

    def starting(self, claim):
        return fence.alone, attempts.start_many, attempts.StartRequest(claim, new_id("attempt"), 0)

    def finishing(self, run, output):
        request = settling.SettleRequest(run.claim, settlements.completed(output), self.tail(run))
        return fence.alone, settling.finish_many, request

    def start(self, claim):
        started = self.write(*self.starting(claim))
        if claim.kind == "callback":
            self.start_callback(claim, started)
        else:
            self.runs.append(Run(claim, started.head, has_reply=bool(started.chunks)))

    def tail(self, run):
        return settling.Tail(run.head + 1, Batch(), Usage(), run.has_reply)

    def parking(self, approvals, delegations):
        task = {"agent": "helper", "task": "help"}
        kinds = [("approval", None)] * approvals + [("delegation", task)] * delegations
        calls = [
            Call(kind, f"call_{len(self.runs)}_{len(self.rows['waits'])}_{at}", "tool", {}, metadata=metadata)
            for at, (kind, metadata) in enumerate(kinds)
        ]
        return parking.Parking(calls, Usage(), LEASE, {"helper": helper}, None)
