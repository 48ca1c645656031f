"""Starts the round that answers a call: by answering a waiting reply, or by admitting a message."""

import asyncio
import hashlib
from dataclasses import replace

from fastapi import Request

from flue_api.answering import answer_requests
from flue_api.auth.targets import Target, reach
from flue_api.protocols.client_input import message_options, quoted
from flue_api.protocols.inputs import UserContent
from flue_api.protocols.lookup import Found, find_submission
from flue_api.protocols.openai import history
from flue_api.protocols.openai.call import AssistantText, Call, ToolAnswer, agent_named
from flue_api.protocols.openai.ids import RoundId
from flue_api.protocols.openai.rounds import Round
from flue_api.protocols.view import View
from flue_workers.address import Address
from flue_workers.conversation.batch import BEGINNING
from flue_workers.conversation.encoding import dumps, json_hash, present
from flue_workers.conversation.inputs import reply_options
from flue_workers.engine.dispatch.admission import admit
from flue_workers.errors import Refusal, invalid_request
from flue_workers.ids import new_id
from flue_workers.ledger.instances import forks
from flue_workers.ledger.submissions.admission import AdmitRequest

#: Long enough for an SDK's retries, which must find a call whose answer they missed.
_KEEP_UNSTORED_FOR = 60


async def start(request: Request, call: Call) -> Round:
    agent = agent_named(request, call.fields.model)
    answers = [item for item in history.newest(call.items) if isinstance(item, ToolAnswer)]
    if answers and (resumed := await _resume(request, call, answers)):
        return resumed
    if call.previous_response_id is not None:
        return await _continue(request, call, call.previous_response_id)
    name = _call_name(request) if call.conversation is None else call.conversation
    address = Address.root(request.scope["flue.access"].principal.tenant, agent.name, name)
    target = await reach(request, address, write=True, creates=True)
    sending = await _admit_request(request, target, call)
    if call.conversation is not None:
        # As at OpenAI, a conversation takes one response at a time.
        return await _admit(request, target, replace(sending, when_busy="reject"))
    keep_for = _KEEP_UNSTORED_FOR if call.fields.store is False else call.keep_for
    turns = history.turns(call.items)[:-1]
    # A long history takes too long to convert on the event loop.
    earlier = await asyncio.to_thread(history.imported, turns) if turns else None
    return await _admit(request, target, replace(sending, unlisted=True, keep_for=keep_for, history=earlier))


async def stored_round(request: Request, api: str, id: str, *, write: bool) -> tuple[Found, Round] | None:
    """The round that an id of ours names, if it is still stored, read as far as it has come."""
    if (parsed := RoundId.parse(id)) is None:
        return None
    found = await find_submission(request, parsed.submission_id, write=write)
    if found is None or found.message.options.get("openai", {}).get("api") != api:
        return None
    round = Round.stored(request, found, parsed.number)
    await round.read_until(found.head)
    return (found, round) if round.exists else None


async def _resume(request: Request, call: Call, answers: list[ToolAnswer]) -> Round | None:
    """None if the call has its whole history, and no reply waits for these answers. It then starts afresh."""
    is_stateless = call.previous_response_id is None and call.conversation is None
    messages = [item for item in history.newest(call.items) if isinstance(item, UserContent)]
    stored = await stored_round(request, call.api, answers[0].id, write=True)
    if stored is None or stored[0].target.agent.name != call.fields.model or (is_stateless and messages):
        if is_stateless:
            return None
        raise history.unknown_call()
    found, waiting = stored
    asked = {waiting.item_id(at): each for at, each in enumerate(waiting.requests)}
    if any(each.id not in asked for each in answers):
        raise invalid_request(f"The input answers a call that is not open. Open are: {', '.join(asked)}.")
    answered = {each.id for each in answers}
    _require_answers([id for id, each in asked.items() if each["kind"] == "client" and id not in answered])
    if messages:
        # Before the answers, so that the reply finds the message when it wakes.
        await _join(found, UserContent.merged(messages), key=answers[0].id)
    try:
        await answer_requests(found.target, {asked[each.id]["toolCallId"]: each.answer for each in answers})
    except Refusal as refusal:
        if is_stateless and refusal.type == "approval_conflict":
            return None
        raise
    return Round.stored(request, found, waiting.id.number + 1)


async def _join(found: Found, content: UserContent, key: str) -> None:
    """Add a message to the waiting reply. Once the reply has woken, only a repeat under `key` passes."""
    submission, target = found.submission, found.target
    # A message joins only a reply with the same context and options.
    same = reply_options({"options": found.message.options})
    sending = content.admit_request(target, same, idempotencyKey=key, context=found.message.context)
    only_after = submission.seq if submission.status == "waiting" else 0
    await admit(target.runtime, target.address, replace(sending, when_busy="join", only_after=only_after))


async def _continue(request: Request, call: Call, previous_id: str) -> Round:
    """Go on in the previous response's conversation, or in a fork of it if another message came since."""
    stored = await stored_round(request, call.api, previous_id, write=True)
    if stored is None or (stored[1].settlement and not stored[1].is_stored):
        message = "There is no response with that `previous_response_id`."
        raise Refusal(404, "previous_response_not_found", message, meta={"param": "previous_response_id"})
    found, previous = stored
    if found.target.agent.name != call.fields.model:
        raise invalid_request(f"The previous response is from {found.target.agent.name!r}, another model.")
    if previous.requests:
        # With no input, this follows a reply whose approvals somebody else answers.
        pending = enumerate(previous.requests)
        _require_answers(
            [previous.item_id(at) for at, each in pending if call.items or each["kind"] == "client"]
        )
        return Round.stored(request, found, previous.id.number + 1)
    if previous.settlement is None:
        raise Refusal(409, "conversation_busy", "The previous response is still in progress.")
    sending = await _admit_request(request, found.target, call)
    try:
        in_place = replace(sending, only_uid=found.submission.instance_uid, only_after=found.submission.seq)
        return await _admit(request, found.target, in_place)
    except Refusal as refusal:
        if refusal.type != "conversation_moved_on":
            raise
    return await _admit(request, await _fork_after(request, found), sending)


async def _fork_after(request: Request, found: Found) -> Target:
    source = found.target
    view = await View.reaching(source, await source.head(), found.submission.id, BEGINNING)
    if view.transcript.input_of(found.submission.id) is None:
        raise Refusal(
            409, "redo_conflict", "The previous response has been replaced, so it cannot be continued."
        )
    target = await reach(request, source.address.sibling(_call_name(request)), write=True, creates=True)
    cut_at = view.input_after(found.submission.id)
    fork = forks.Fork(source.agent, source.address, target.address, cut_at, source.requester)
    try:
        await source.runtime.write(forks.fork, fork, source.server.settings)
    except Refusal as refusal:
        # A repeat under an idempotency key finds the fork that it made the first time.
        if refusal.type != "agent_instance_exists":
            raise
    return target


async def _admit_request(request: Request, target: Target, call: Call) -> AdmitRequest:
    *earlier, last = history.turns(call.items) or [AssistantText("")]
    if isinstance(last, AssistantText):
        raise invalid_request("The input must end with a user's message or a tool's result.")
    preamble = [quoted("client_instructions", text) for text in call.instructions if text]
    if call.previous_response_id is not None or call.conversation is not None:
        # The stored conversation is the history here, so any other turn is only quoted.
        for turn in earlier:
            role = "assistant" if isinstance(turn, AssistantText) else "user"
            preamble.append(quoted("earlier_message", turn.text, role=role))
        files = [replace(turn, texts=[]) for turn in earlier if isinstance(turn, UserContent)]
        last = UserContent.merged([*files, last])
    key = request.headers.get("idempotency-key") or None
    # The digest makes any other request under the same key a conflict.
    digest = key and json_hash(await request.json())
    options = message_options(
        preamble=preamble,
        tools=call.tools,
        outputSchema=call.output_schema and call.output_schema.definition(target.agent),
        modelSettings=present(temperature=call.fields.temperature, top_p=call.fields.top_p, **call.settings),
        openai=call.echo | present(api=call.api, store=call.fields.store is not False, digest=digest),
    )
    fields = {"idempotencyKey": key, "whenBusy": "queue", "context": call.fields.context}
    return last.admit_request(target, options, **fields)


async def _admit(request: Request, target: Target, sending: AdmitRequest) -> Round:
    admitted = await admit(target.runtime, target.address, sending)
    if admitted.deduplicated and (
        found := await find_submission(request, admitted.submission_id, write=True)
    ):
        return Round.stored(request, found, 0)
    view = View.before(admitted.uid, max(admitted.offset, 0), admitted.submission_id)
    return Round(request, target, RoundId(admitted.submission_id, 0), sending.message.options, view)


def _call_name(request: Request) -> str:
    """The name of a call's own conversation. One caller's idempotency key always gives the same."""
    if key := request.headers.get("idempotency-key"):
        caller_and_key = dumps([request.scope["flue.access"].principal.subject, key])
        return f"call_{hashlib.sha256(caller_and_key.encode()).hexdigest()[:32]}"
    return new_id("call")


def _require_answers(unanswered: list[str]) -> None:
    if unanswered:
        raise invalid_request(f"The input must answer every open call. It lacks {', '.join(unanswered[:8])}.")
