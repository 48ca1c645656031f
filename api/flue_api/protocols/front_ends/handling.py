"""Does what a front end's request asks, and finds the submission whose reply the client should get."""

from typing import NamedTuple

from fastapi import Request

from flue_api.admission import admit_message
from flue_api.answering import answer_requests
from flue_api.auth.targets import Target, reach
from flue_api.protocols.front_ends.chat_request import ChatMessage, ChatRequest
from flue_api.protocols.reply_reader import ReplyReader
from flue_api.protocols.view import View
from flue_workers.conversation.encoding import well_formed
from flue_workers.errors import Refusal
from flue_workers.ledger import stream
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.instances import instances
from flue_workers.ledger.stream import Head
from flue_workers.ledger.submissions import submissions

_STORED_ID_PREFIX = "entry_"


class Handled(NamedTuple):
    reader: ReplyReader
    #: The request admitted a message for the first time, and did nothing else.
    is_plain_send: bool = False


async def handle(request: Request, chat: ChatRequest) -> Handled:
    """A request that writes nothing needs only read access."""
    address, message = request.scope["flue.address"], chat.message
    view = View()
    if message is None or chat.answers or message.id.startswith(_STORED_ID_PREFIX):
        target = await reach(request, address, write=bool(chat.answers), creates=False)
        # Loaded before answering, so that the reader reports all that the answers lead to.
        view, submission_id = await current(target)
        if chat.answers:
            submission_id = await _answer(target, view, chat)
        if message is None:
            return Handled(ReplyReader(target, view, submission_id))
        if stored := _stored_submission(view, message):
            return Handled(ReplyReader(target, view, stored))
    target = await reach(request, address, write=True, creates=True)
    admitted = await admit_message(request, target, message.content.message(idempotencyKey=message.id))
    head = await target.head() if admitted.deduplicated else Head(admitted.uid, admitted.offset)
    reader = ReplyReader(target, await View.load(target, head), admitted.submission_id)
    return Handled(reader, is_plain_send=not (admitted.deduplicated or chat.answers))


async def current(target: Target) -> tuple[View, str | None]:
    """The conversation, and its oldest unsettled submission."""
    if (found := await target.runtime.read(_current, target)) is None:
        return View(), None
    head, submission_id = found
    return await View.load(target, head), submission_id


def _current(tx: Transaction, target: Target) -> tuple[Head, str | None] | None:
    if (instance := instances.find(tx, target.address)) is None:
        return None
    submission = submissions.oldest_unsettled(tx, instance)
    return Head(instance.uid, stream.head(tx, instance.uid)), submission.id if submission else None


def _stored_submission(view: View, message: ChatMessage) -> str | None:
    """A message that the client loaded from here has the ledger's id, and must not be sent again."""
    at = view.transcript.index_of(message.id)
    if at is None or (stored := view.transcript.messages[at])["role"] != "user":
        return None
    if well_formed(stored["parts"][0]["text"]) != message.content.text:
        raise Refusal(409, "submission_conflict", "A stored message cannot be edited.", "Fork at it instead.")
    return str(stored["submissionId"])


async def _answer(target: Target, view: View, chat: ChatRequest) -> str:
    """Returns the submission that made the last of the answered calls."""
    owners: dict[str, str] = {
        part["toolCallId"]: message["submissionId"]
        for message in view.transcript.messages
        for part in message["parts"]
        if "toolCallId" in part
    }
    if not chat.answers.keys() <= owners.keys():
        raise Refusal(404, "approval_not_found", "No tool call with that id has asked for an answer.")
    await answer_requests(target, chat.answers, ignore_moot_denials=True)
    return owners[next(reversed(chat.answers))]
