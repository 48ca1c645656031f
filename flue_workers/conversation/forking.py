"""Where a fork cuts a stream."""

from itertools import dropwhile, takewhile

from flue_workers.conversation import closing, settlements
from flue_workers.conversation.batch import Batch
from flue_workers.conversation.encoding import Json
from flue_workers.conversation.transcript import Transcript
from flue_workers.errors import Refusal


def cut(batches: list[Batch], message_id: str | None) -> tuple[list[Batch], list[Json]]:
    """The batches that a fork starts with, and the messages to send it again.

    At an input it keeps what came before, so that an edited one can be sent. At a reply it keeps
    what came before that reply's input, and gives that input with any that joined it. With no message,
    it keeps all that has settled.
    """
    transcript = Transcript(chunk for batch in batches for chunk in batch.chunks)
    if message_id is None:
        unsettled = _unsettled(transcript)
        return (_before_input(batches, unsettled[0]) if unsettled else batches), []
    at = transcript.index_of(message_id)
    if at is None or "submissionId" not in (message := transcript.messages[at]):
        raise Refusal(404, "message_not_found", "This conversation has no input or reply with that id.")
    owner = message["submissionId"]
    again = _inputs_of_reply(batches, transcript, owner) if message["role"] == "assistant" else []
    return _closed(_before_input(batches, owner)), again


def _inputs_of_reply(batches: list[Batch], transcript: Transcript, owner: str) -> list[Json]:
    notes = (note for batch in batches for note in batch.notes)
    onwards = dropwhile(lambda note: note.get("submissionId") != owner, notes)
    sent = {each.get("submissionId"): each for each in transcript.messages if each["role"] != "assistant"}
    return [
        {
            "body": sent[note["submissionId"]]["parts"][0]["text"],
            "files": note["files"],
            "signal": note["signal"],
        }
        for note in takewhile(lambda note: note["type"] != "closed", onwards)
        if note["type"] == "input"
    ]


def _before_input(batches: list[Batch], submission_id: str) -> list[Batch]:
    for number, batch in enumerate(batches):
        for at, note in enumerate(batch.notes):
            if note["type"] == "input" and note["submissionId"] == submission_id:
                shown = [chunk.get("message", {}).get("submissionId") for chunk in batch.chunks].index(
                    submission_id
                )
                start = Batch(batch.chunks[:shown], batch.notes[:at])
                return [*batches[:number], *([start] if start else [])]
    raise AssertionError(f"{submission_id} has a message and no input")


def _closed(batches: list[Batch]) -> list[Batch]:
    """A cut at input that joined a reply leaves that reply unfinished, so the fork shows it as aborted."""
    transcript = Transcript(chunk for batch in batches for chunk in batch.chunks)
    if not (unsettled := _unsettled(transcript)):
        return batches
    settlement, answered_by = settlements.aborted(), unsettled[0] if transcript.reply else None
    last = closing.close_reply(transcript, set()) + Batch(notes=[closing.closed_note(settlement)])
    for submission_id in unsettled:
        last.chunks += closing.settlement_chunks(submission_id, settlement, answered_by)
    return [*batches, last]


def _unsettled(transcript: Transcript) -> list[str]:
    settled = {settlement["submissionId"] for settlement in transcript.settlements}
    owners = (message["submissionId"] for message in transcript.messages if "submissionId" in message)
    return [owner for owner in dict.fromkeys(owners) if owner not in settled]
