"""Opening waits: for a person's answer, a timer, an event, or a child that is sent a message.

A model's delegation and a workflow's `ask` both start their children here.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from flue_workers import refusals
from flue_workers.conversation.encoding import Json
from flue_workers.conversation.inputs import Message
from flue_workers.conversation.waits import Call
from flue_workers.definition import AgentDefinition
from flue_workers.errors import Refusal
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.effects import Asked
from flue_workers.ledger.instances import instances
from flue_workers.ledger.rows import Claim, InstanceRow
from flue_workers.ledger.submissions import admission, fence, submissions
from flue_workers.ledger.submissions.submissions import Locked
from flue_workers.ledger.waits import events, fan_out, waits
from flue_workers.settings import Settings


class ChildTask(NamedTuple):
    agent: AgentDefinition
    name: str
    message: Message


@dataclass(frozen=True)
class WaitRequest:
    id: str
    call: Call
    #: The waits of one step end together. Those of a model's tool calls have none.
    step: str | None = None
    child: ChildTask | None = None
    #: For a wait that is over before it begins.
    answer: Json | None = None


def open_for_steps(
    tx: Transaction, claim: Claim, requests: Sequence[WaitRequest], traceparent: str | None, limits: Settings
) -> None:
    """Open waits while the attempt runs on. It is safe to repeat."""
    parent = fence.hold_claim(tx, claim)
    if not parent.submission.abort_requested:
        known = waits.existing(tx, [request.id for request in requests])
        open_all(tx, parent, [each for each in requests if each.id not in known], traceparent, limits)
        limited = {each.step: each.call for each in requests if each.step and fan_out.is_limited(each.call)}
        if limited:
            fan_out.release_held(tx, parent.submission, limited, waits.open_counts(tx, parent.submission.id))


def open_all(
    tx: Transaction,
    parent: Locked,
    requests: Sequence[WaitRequest],
    traceparent: str | None,
    limits: Settings,
) -> None:
    """A child is created with its wait, so no crash can make one twice. The caller holds both locks."""
    instance, submission = parent
    children = _reach_children(tx, instance, [each.child for each in requests if each.child], limits)
    for request in requests:
        call, answer, child_id, is_held = request.call, request.answer, None, False
        if task := request.child:
            if isinstance(child := children[task.agent.name, task.name], Refusal):
                answer = {"error": child.message, "type": child.type}
            else:
                sent = admission.AdmitRequest(
                    agent=task.agent, message=task.message, when_busy="queue", traceparent=traceparent
                )
                # One that is behind other messages has to wait for its turn anyway.
                child_id, is_held = sent.id, fan_out.is_limited(call) and not child.unsettled
                admission.enqueue(tx, child, sent, parent=submission, is_held=is_held)
        elif call.kind == "event":
            answer = events.take(tx, submission, call.tool_name)
        wait = waits.add(
            tx, parent, request.id, call, step=request.step, child_id=child_id, is_held=is_held, answer=answer
        )
        if call.kind in ("approval", "result", "interrupted"):
            tx.effects.append(Asked(instance, wait.request(seen_from=instance.uid)))
    if not submission.has_waits:
        submissions.save(tx, submission, has_waits=True)


def _reach_children(
    tx: Transaction, parent: InstanceRow, tasks: list[ChildTask], limits: Settings
) -> dict[tuple[str, str], InstanceRow | Refusal]:
    if not tasks:
        return {}
    above = parent.address
    addresses = {(task.agent.name, task.name): above.child(task.agent.name, task.name) for task in tasks}
    try:
        next(iter(addresses.values())).check_depth(limits.max_depth)
    except Refusal as too_deep:
        return dict.fromkeys(addresses, too_deep)
    found = instances.lock_or_create_children(tx, parent, list(addresses.values()), limits.max_children)
    too_many = refusals.too_many_children(limits.max_children)
    return {name: found.get(address.key, too_many) for name, address in addresses.items()}
