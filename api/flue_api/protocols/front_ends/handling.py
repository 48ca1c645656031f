"""Does what a front end's request asks, and finds the submission whose reply the client should get."""

from collections.abc import Container
from dataclasses import dataclass, field, replace

from fastapi import Request

from flue_api.answering import AnswerBody, answer_requests
from flue_api.auth.targets import Target, reach
from flue_api.protocols.front_ends import shared_state
from flue_api.protocols.front_ends.chat_request import ChatMessage, ChatRequest
from flue_api.protocols.front_ends.redo import redo_if_asked, versions_of
from flue_api.protocols.parts import open_requests
from flue_api.protocols.reply_reader import ReplyReader
from flue_api.protocols.view import View
from flue_workers import refusals
from flue_workers.conversation.encoding import Json
from flue_workers.engine.dispatch.admission import admit_all
from flue_workers.errors import Refusal, invalid_request
from flue_workers.ledger import stream
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.instances import instances, ownership
from flue_workers.ledger.stream import Head
from flue_workers.ledger.submissions import submissions
from flue_workers.ledger.submissions.admission import AdmitRequest, Admitted

_STORED_ID_PREFIX = "entry_"
_MAX_NEW_MESSAGES = 32
_TYPED_INSTEAD = AnswerBody(approved=False, reason="The user sent a new message instead, which comes next.")


@dataclass
class Handled:
    target: Target
    #: Loaded before anything was written, so that a reader reports all that the request leads to.
    view: View
    submission_id: str | None
    #: The client's copy of the conversation is the stored one, plus the message that it has just sent.
    is_in_sync: bool = False
    #: What the client sent that was left out, and why.
    refused: list[Json] = field(default_factory=list)

    def reader(self) -> ReplyReader:
        return ReplyReader(self.target, self.view, self.submission_id)


async def current(target: Target) -> Handled:
    """The conversation, and its oldest unsettled submission."""
    if (found := await target.runtime.read(_current, target)) is None:
        return Handled(target, View(), None)
    head, submission_id = found
    return Handled(target, await View.load(target, head), submission_id)


def _current(tx: Transaction, target: Target) -> tuple[Head, str | None] | None:
    if (instance := instances.find(tx, target.address)) is None:
        return None
    ownership.require_owner(instance, target.requester)
    submission = submissions.oldest_unsettled(tx, instance)
    return Head(instance.uid, stream.head(tx, instance.uid)), submission.id if submission else None


async def handle(request: Request, chat: ChatRequest) -> Handled:
    address, message = request.scope["flue.address"], chat.message
    is_new = message is not None and not message.id.startswith(_STORED_ID_PREFIX)
    # A client that follows sends back what it loaded, which a token that can only read may do.
    only_follows = request.scope["flue.access"].principal.readonly and not (is_new or chat.answers)
    handled = await current(await reach(request, address, write=not only_follows, creates=is_new))
    versions = versions_of(handled.view, message.id) if message else []
    if message and not (is_new or versions):
        handled.target = await reach(request, address, write=True, creates=True)
    if only_follows:
        handled.submission_id = versions[-1] if versions else handled.submission_id
        return handled

    # Checked before anything is written, so that a bad message stores nothing.
    new = _new_messages(handled, chat, message) if message and not versions else []
    answers = _answers(handled.view, chat)
    # A duplicate of an earlier request must not bring back the state of that time.
    if chat.state and (new or any(each["toolCallId"] in answers for each in _open_requests(handled.view))):
        await _store_state(handled, chat)
    if answers or chat.known_calls:
        handled.submission_id = _submission_that_called(handled.view, answers or chat.known_calls)
    if answers:
        await answer_requests(handled.target, answers, ignore_moot_denials=True)
    if new:
        versions = await _send(handled, new, answered=answers.keys())
    if versions:
        handled.submission_id, handled.is_in_sync = await redo_if_asked(
            handled.target, handled.view, chat, versions
        )
    handled.is_in_sync &= not answers
    return handled


def _answers(view: View, chat: ChatRequest) -> dict[str, AnswerBody]:
    awaited = {each["toolCallId"] for each in _open_requests(view) if each["kind"] == "client"}
    return {id: result for id, result in chat.results.items() if id in awaited} | chat.answers


def _open_requests(view: View) -> list[Json]:
    return open_requests(view.transcript.reply) if view.transcript.reply else []


def _submission_that_called(view: View, call_ids: Container[str]) -> str:
    for message in reversed(view.transcript.messages):
        if any(part.get("toolCallId", "") in call_ids for part in message["parts"]):
            return str(message["submissionId"])
    raise refusals.no_such_request()


async def _store_state(handled: Handled, chat: ChatRequest) -> None:
    try:
        await shared_state.store(handled.target, chat.state)
    except Refusal as refusal:
        # A client sends its state with every run, so refusing the run would lock it out.
        if refusal.status != 403:
            raise
        handled.refused.append({"what": "state", "message": refusal.message})


def _new_messages(handled: Handled, chat: ChatRequest, last: ChatMessage) -> list[AdmitRequest]:
    transcript = handled.view.transcript
    stored = {
        each.get(key) for each in (*transcript.messages, *transcript.replaced) for key in ("id", "clientId")
    }
    earlier = {id: read for id, read in chat.earlier.items() if id not in stored}
    if len(earlier) >= _MAX_NEW_MESSAGES:
        raise invalid_request(f"A request has at most {_MAX_NEW_MESSAGES} new messages.")
    requests = []
    for id, read in earlier.items():
        try:
            requests.append(chat.admit_request(handled.target, read(), idempotencyKey=id))
        except Refusal as refusal:
            # A client keeps a message that was refused, and sends it again before each later one.
            handled.refused.append({"what": "message", "id": id, "message": refusal.message})
    first, *rest = [*requests, chat.admit_request(handled.target, last, idempotencyKey=last.id)]
    return [first, *(replace(each, when_busy="join") for each in rest)]


async def _send(handled: Handled, new: list[AdmitRequest], answered: Container[str]) -> list[str]:
    """Returns the submission that has the last message's id and other contents, if there is one."""
    target = handled.target
    superseded = [
        each["toolCallId"]
        for each in _open_requests(handled.view)
        if each["kind"] in ("approval", "client")
        and each.get("askedBy") == target.access.principal.subject
        and each["toolCallId"] not in answered
    ]
    if superseded and target.agent.when_busy != "interrupt":
        # A reply of its own shows below the message. One that it joined would grow above it.
        new[0] = replace(new[0], when_busy="queue")
    try:
        admitted = await _admit_skipping_known(target, new)
    except Refusal as refusal:
        if refusal.type != "submission_conflict" or refusal.meta is None:
            raise
        handled.view = (await current(target)).view
        return [refusal.meta["submissionId"]]
    if admitted.uid != handled.view.uid:
        handled.view = View(admitted.uid)
    handled.submission_id, handled.is_in_sync = admitted.submission_id, not admitted.deduplicated
    for call_id in superseded:
        await _deny_if_allowed(target, call_id)
    return []


async def _admit_skipping_known(target: Target, requests: list[AdmitRequest]) -> Admitted:
    """An earlier message may still be queued, and so in no transcript, from a request with other options."""
    try:
        return (await admit_all(target.runtime, target.address, requests))[-1]
    except Refusal as refusal:
        if refusal.type != "submission_conflict" or len(requests) == 1:
            raise
    # Messages are admitted in order, so the known ones come first.
    return await _admit_skipping_known(target, requests[1:])


async def _deny_if_allowed(target: Target, call_id: str) -> None:
    try:
        await answer_requests(target, {call_id: _TYPED_INSTEAD}, ignore_moot_denials=True)
    except Refusal as refusal:
        # Somebody else must answer, or just has. The stream tells the client if its message waits.
        if refusal.status not in (403, 409):
            raise
