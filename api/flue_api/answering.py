"""The one way in which a waiting tool call is answered, whatever protocol carried the answer."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from pydantic import ConfigDict, Field

from flue_api.auth.access import Access, forbidden
from flue_api.auth.targets import Target, may_reach
from flue_api.edits import check_edit
from flue_api.http.models import Wire
from flue_workers import refusals
from flue_workers.access import Caller
from flue_workers.address import Address
from flue_workers.conversation.encoding import Json, dumps, present
from flue_workers.conversation.inputs import Message
from flue_workers.conversation.waits import Call, Wait
from flue_workers.definition import Handler
from flue_workers.engine.instance.hooks import allows
from flue_workers.engine.instance.live_instance import LiveInstance
from flue_workers.errors import Refusal
from flue_workers.handlers import Answer, ApprovalRequest
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.instances import state
from flue_workers.ledger.rows import InstanceRow
from flue_workers.ledger.submissions import submissions
from flue_workers.ledger.waits import answers


class AnswerBody(Wire):
    # A misspelt `input` must not approve the call unedited.
    model_config = ConfigDict(extra="forbid")

    approved: bool
    reason: str | None = Field(
        None, max_length=10_000, description="Told to the model if the call is denied."
    )
    input: dict[str, Any] | None = Field(None, description="Arguments to run the call with instead.")
    result: Any = Field(None, description="The call's result, for one that waits for it or was interrupted.")

    def stored(self, call: Call) -> Json:
        """Some clients send the input back with every answer. Only a different one is an edit."""
        edit = None if call.kind == "approval" and self.input == call.input else self.input
        answer = present(approved=self.approved, reason=self.reason, input=edit)
        return answer | ({"result": self.result} if "result" in self.model_fields_set else {})


class _Asked(NamedTuple):
    wait: Wait
    #: The message whose reply made the call.
    message: Message


async def answer_requests(
    target: Target, given: Mapping[str, AnswerBody], *, ignore_moot_denials: bool = False
) -> list[Wait]:
    """Store all of the answers, which are keyed by tool call id, or none. Returns the answered requests.

    A denial is moot if its call was already withdrawn, expired or denied. Some clients cannot go on
    until they have answered, so `ignore_moot_denials` lets such a denial pass.
    """
    instance, limit = await target.instance(), target.server.settings.max_tool_result_bytes
    found = await target.runtime.read(_find_all, instance, list(given))
    if len(await reachable(target, [asked.wait for asked in found])) < len(found):
        raise forbidden("A gate does not let this request reach the child that asked.")
    pairs = [(asked, body.stored(asked.wait.call)) for asked, body in zip(found, given.values(), strict=True)]
    if sum(len(dumps(answer)) for _, answer in pairs) > limit:
        raise Refusal(413, "payload_too_large", f"The answer is larger than {limit} bytes.")
    checked = {}
    for asked, answer in pairs:
        if not (ignore_moot_denials and _is_moot(answer, asked.wait.answer)):
            await _check(target, asked, answer)
            # By the wait's own id, which cannot come to mean another request meanwhile.
            checked[asked.wait.id] = answer
    return await target.runtime.write(_store_all, instance, checked, target.access.name, ignore_moot_denials)


async def reachable(target: Target, waits: list[Wait]) -> list[Wait]:
    """Those that no gate below the target keeps from this client.

    A delegate's request is part of the reply that delegated, so it counts as asked there.
    """
    if not any("gate" in agent.handlers for agent in target.runtime.app.agents.values()):
        return waits
    places = await target.runtime.read(lambda tx: [answers.place_of(tx, wait) for wait in waits])
    below = {place for place in places if place and not place.holds(target.address)}
    barred = {place for place in below if not await may_reach(target.connection, place)}
    return [wait for wait, place in zip(waits, places, strict=True) if place and place not in barred]


async def check_event(target: Target, instance: InstanceRow, name: str, body: Any) -> None:
    """An event answers a `wait_for`, so a `may_answer` hook decides it too. With none, any writer may."""
    if hooks := _hooks(target, target.address):
        message = await target.runtime.read(_current_message, instance)
        request = ApprovalRequest(
            kind="event", tool_name=name, input=None, asked_by=message.caller.subject, metadata={}
        )
        await _ask_hooks(target, hooks, message, request, Answer(approved=True, result=body))


async def _check(target: Target, asked: _Asked, answer: Json) -> None:
    """Raises `Refusal` unless this client may give this answer, and the answer fits."""
    access, call, asked_by = target.access, asked.wait.call, asked.message.caller.subject
    if call.kind == "client":
        # The tool runs in the sender's own page, so its result is theirs to give and nobody else's.
        if access.principal.subject != asked_by:
            raise forbidden("Only whoever sent the message may answer a call to their front end's tool.")
        return
    address = Address.parse(target.address.tenant, asked.wait.path)
    if not (hooks := _hooks(target, address)):
        _check_default(access, call, answer)
    answers.check_fits(call, answer)
    if "input" in answer:
        check_edit(target.runtime.app.agents.get(address.agent), call, answer["input"])
    request = ApprovalRequest(
        kind=call.kind,
        tool_name=call.tool_name,
        input=call.input,
        asked_by=asked_by,
        metadata=call.metadata or {},
    )
    await _ask_hooks(target, hooks, asked.message, request, Answer(**answer))


def _hooks(target: Target, address: Address) -> dict[Address, Handler]:
    """The instance's and its ancestors', since an agent's rule also covers the work that it hands on."""
    agents = target.runtime.app.agents
    return {
        each: hook
        for each in address.lineage()
        if each.agent in agents and (hook := agents[each.agent].handlers.get("may_answer"))
    }


async def _ask_hooks(
    target: Target, hooks: dict[Address, Handler], message: Message, request: ApprovalRequest, answer: Answer
) -> None:
    for address, hook in hooks.items():
        if (contents := await target.runtime.read(state.contents_at, address)) is None:
            raise refusals.no_such_request()
        me = LiveInstance(target.runtime, contents, caller=message.caller, context=message.context)
        if not await allows(hook, me, target.access.principal, request, answer):
            raise forbidden("You may not give this answer.", "The agent's may_answer refused it.")


def _check_default(access: Access, call: Call, answer: Json) -> None:
    if access.is_customer and (call.kind == "interrupted" or answer.keys() & {"input", "result"}):
        raise forbidden(
            "You may only approve or deny a call as it was asked.",
            "An edit, a result or a ruling on a cut-off call needs staff, or a may_answer hook.",
        )


def _is_moot(answer: Json, earlier: Json | None) -> bool:
    return earlier is not None and not answer["approved"] and not earlier.get("approved")


def _current_message(tx: Transaction, instance: InstanceRow) -> Message:
    """The one being answered. An event that comes before any is taken to be for the owner's."""
    if (current := submissions.oldest_unsettled(tx, instance)) is None:
        return Message("", caller=Caller(instance.owner))
    return Message.from_stored(submissions.message(tx, current.id))


def _find_all(tx: Transaction, instance: InstanceRow, call_ids: list[str]) -> list[_Asked]:
    waits = [answers.find_request(tx, instance, call_id) for call_id in call_ids]
    return [_Asked(wait, Message.from_stored(submissions.message(tx, wait.submission_id))) for wait in waits]


def _store_all(
    tx: Transaction, instance: InstanceRow, checked: dict[str, Json], by: str, ignore_moot_denials: bool
) -> list[Wait]:
    answered = []
    for wait_id, answer in checked.items():
        try:
            answered.append(answers.answer_request(tx, instance, wait_id, answer, by))
        except Refusal as refusal:
            is_conflict = refusal.type == "approval_conflict"
            if not (ignore_moot_denials and is_conflict and _is_moot(answer, refusal.meta or {})):
                raise
    return answered
