"""Where a fork cuts a stream."""

from flue_workers.conversation import closing, endings
from flue_workers.conversation.batch import Batch
from flue_workers.conversation.encoding import Json
from flue_workers.conversation.transcript import Transcript
from flue_workers.errors import Refusal


def cut(batches: list[Batch], message_id: str | None) -> tuple[list[Batch], Json | None]:
    """The batches that a fork starts with, and the message to send it again, if any.

    At an input it keeps what came before, so that an edited one can be sent. At a reply it keeps
    what came before that reply's input, and gives that input. With no message, it keeps all that has settled.
    """
    transcript = Transcript(chunk for batch in batches for chunk in batch.chunks)
    if message_id is None:
        unsettled = _unsettled(transcript)
        return (_before_input(batches, unsettled[0])[0] if unsettled else batches), None
    at = transcript.index_of(message_id)
    if at is None or "submissionId" not in (message := transcript.messages[at]):
        raise Refusal(404, "message_not_found", "This conversation has no input or reply with that id.")
    kept, stored = _before_input(batches, message["submissionId"])
    return _closed(kept), stored if message["role"] == "assistant" else None


def _before_input(batches: list[Batch], submission_id: str) -> tuple[list[Batch], Json]:
    for number, batch in enumerate(batches):
        for at, note in enumerate(batch.notes):
            if note["type"] == "input" and note["submissionId"] == submission_id:
                shown = [chunk.get("message", {}).get("submissionId") for chunk in batch.chunks].index(
                    submission_id
                )
                body = batch.chunks[shown]["message"]["parts"][0]["text"]
                start = Batch(batch.chunks[:shown], batch.notes[:at])
                stored = {"body": body, "files": note["files"], "signal": note["signal"]}
                return [*batches[:number], *([start] if start else [])], stored
    raise AssertionError(f"{submission_id} has a message and no input")


def _closed(batches: list[Batch]) -> list[Batch]:
    """A cut at input that joined a reply leaves that reply unfinished, so the fork shows it as aborted."""
    transcript = Transcript(chunk for batch in batches for chunk in batch.chunks)
    if not (unsettled := _unsettled(transcript)):
        return batches
    ending, answered_by = endings.aborted(), unsettled[0] if transcript.response else None
    last = closing.close_response(transcript, set()) + Batch(notes=[closing.closed_note(ending)])
    for submission_id in unsettled:
        last.chunks += closing.settlement(submission_id, ending, answered_by)
    return [*batches, last]


def _unsettled(transcript: Transcript) -> list[str]:
    settled = {settlement["submissionId"] for settlement in transcript.settlements}
    owners = (message["submissionId"] for message in transcript.messages if "submissionId" in message)
    return [owner for owner in dict.fromkeys(owners) if owner not in settled]
