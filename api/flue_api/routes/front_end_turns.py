"""Carries out a turn, and finds the submission whose reply its client should be told."""

from typing import NamedTuple

from fastapi import Request

from flue_api.auth.targets import Target, reach
from flue_api.protocols.reply_stream import ReplyStream, View
from flue_api.protocols.turns import Turn, UserInput, refusing_bad_input
from flue_api.routes.approvals import Answer
from flue_api.routes.sending import UserMessage
from flue_workers.conversation.encoding import Json, dumps, well_formed
from flue_workers.engine.dispatch.admission import admit
from flue_workers.engine.readers import Fold
from flue_workers.errors import Refusal, invalid_request, stream_not_found
from flue_workers.ledger import stream
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.instances import instances
from flue_workers.ledger.rows import InstanceRow
from flue_workers.ledger.stream import Head
from flue_workers.ledger.submissions import submissions
from flue_workers.ledger.submissions.admission import AdmitRequest, Admitted
from flue_workers.ledger.waits.answers import answer_request

_STORED_ID_PREFIX = "entry_"


class Taken(NamedTuple):
    telling: ReplyStream
    #: The submission that the turn admitted, if it did that for the first time and did nothing else.
    fresh: str | None = None


async def take(request: Request, turn: Turn) -> Taken:
    """A turn that writes nothing needs only read access."""
    address, message = request.scope["flue.address"], turn.message
    may_be_stored = message is not None and message.id.startswith(_STORED_ID_PREFIX)
    telling = None
    if message is None or may_be_stored or turn.answers:
        target = await reach(request, address, write=bool(turn.answers), creates=False)
        # Seen before answering, so that what the answers set off reaches the client as news.
        telling = await follow_current(target)
        if turn.answers:
            await _answer(target, telling, turn.answers)
        if message is None:
            return Taken(telling)
        if stored := _stored_submission(telling.view, message):
            telling.submission_id = stored
            return Taken(telling)
    target = await reach(request, address, write=True, creates=True)
    admitted = await _admit(request, target, message)
    head = await _head_of(target, admitted.uid)
    view = View(await target.runtime.readers.fold(head))
    is_fresh = not (admitted.deduplicated or turn.answers)
    return Taken(
        ReplyStream(target, view, head, admitted.submission_id), admitted.submission_id if is_fresh else None
    )


async def follow_current(target: Target) -> ReplyStream:
    """Follows the oldest unsettled submission, if there is one."""
    if (found := await target.runtime.read(_current, target)) is None:
        return ReplyStream(target, View(Fold()), None, None)
    head, submission_id = found
    return ReplyStream(target, View(await target.runtime.readers.fold(head)), head, submission_id)


def _current(tx: Transaction, target: Target) -> tuple[Head, str | None] | None:
    if (instance := instances.find(tx, target.address)) is None:
        return None
    submission = submissions.head(tx, instance)
    return Head(instance.uid, stream.head(tx, instance.uid)), submission.id if submission else None


async def _head_of(target: Target, uid: str) -> Head:
    if (head := await target.head()).uid != uid:
        raise stream_not_found()
    return head


def _stored_submission(view: View, message: UserInput) -> str | None:
    """A message that the client loaded from here has the ledger's id, and must not be sent again."""
    at = view.transcript.index_of(message.id)
    if at is None or (stored := view.transcript.messages[at])["role"] != "user":
        return None
    if well_formed(stored["parts"][0]["text"]) != message.text:
        raise Refusal(409, "submission_conflict", "A stored message cannot be edited.", "Fork at it instead.")
    return str(stored["submissionId"])


async def _admit(request: Request, target: Target, given: UserInput) -> Admitted:
    if any("url" in each for each in given.attachments):
        raise invalid_request("An attachment must be a base64 data URL. The server fetches no other.")
    if len(given.attachments) > (most := target.server.settings.max_attachments):
        raise invalid_request(f"A message has at most {most} attachments.")
    with refusing_bad_input():
        sent = UserMessage.model_validate(
            {"kind": "user", "body": given.text, "attachments": given.attachments, "idempotencyKey": given.id}
        )
    sending = AdmitRequest(
        agent=target.agent,
        message=sent.message(),
        idempotency_key=sent.idempotency_key,
        traceparent=request.headers.get("traceparent"),
    )
    return await admit(target.runtime, target.address, sending)


async def _answer(target: Target, telling: ReplyStream, given: dict[str, Json]) -> None:
    owners = {
        part.get("toolCallId"): message.get("submissionId")
        for message in telling.view.transcript.messages
        for part in message["parts"]
    }
    if telling.head is None or not given.keys() <= owners.keys():
        raise Refusal(404, "approval_not_found", "No tool call with that id has asked for an answer.")
    with refusing_bad_input():
        answers = {call_id: Answer.model_validate(answer).stored() for call_id, answer in given.items()}
    if len(dumps(answers)) > (limit := target.server.settings.max_tool_result_bytes):
        raise Refusal(413, "payload_too_large", f"The answers are larger than {limit} bytes.")
    if (instance := await target.instance()).uid != telling.head.uid:
        raise stream_not_found()
    await target.runtime.write(_answer_all, instance, answers)
    telling.head = await _head_of(target, instance.uid)
    telling.submission_id = owners[next(reversed(given))]


def _answer_all(tx: Transaction, instance: InstanceRow, answers: dict[str, Json]) -> None:
    for call_id, answer in answers.items():
        try:
            answer_request(tx, instance, call_id, answer)
        except Refusal as refusal:
            # A client cannot go on until it has answered, so it may deny a call that will not run anyway.
            is_moot = refusal.type == "approval_conflict" and not (refusal.meta or {}).get("approved")
            if answer["approved"] or not is_moot:
                raise
