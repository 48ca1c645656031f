"""Where a fork cuts a stream."""

from flue_workers.conversation import closing, redoing, settlements
from flue_workers.conversation.batch import Batch
from flue_workers.conversation.transcript import Transcript
from flue_workers.errors import Refusal


def cut(batches: list[Batch], message_id: str | None) -> tuple[list[Batch], list[str]]:
    """The batches that a fork starts with, and the submissions whose messages it is sent again.

    At an input it keeps what came before, so that an edited one can be sent. At a reply it keeps
    what came before that reply's input, and gives that input with any that joined it. With no message,
    it keeps all that has settled. `batches` may be only the turns that bear on the cut.
    """
    transcript = Transcript(chunk for batch in batches for chunk in batch.chunks)
    if message_id is None:
        unsettled = _unsettled(transcript)
        return (_before_input(batches, unsettled[0]) if unsettled else batches), []
    at = transcript.index_of(message_id)
    if at is None or "submissionId" not in (message := transcript.messages[at]):
        raise Refusal(404, "message_not_found", "This conversation has no input or reply with that id.")
    owner = message["submissionId"]
    again = _inputs_of_reply(batches, owner) if message["role"] == "assistant" else []
    return _closed(_before_input(batches, owner)), again


def _inputs_of_reply(batches: list[Batch], owner: str) -> list[str]:
    return redoing.inputs_answered_with([note for batch in batches for note in batch.notes], owner)


def _before_input(batches: list[Batch], submission_id: str) -> list[Batch]:
    # From the end, because a message that joined a reply is sent again by each redo of that reply.
    for number, batch in reversed(list(enumerate(batches))):
        for shown, chunk in enumerate(batch.chunks):
            message = chunk.get("message", {})
            if message.get("submissionId") == submission_id and message["role"] != "assistant":
                owners = [note.get("submissionId") for note in batch.notes]
                # A message that was never answered has no note.
                noted = owners.index(submission_id) if submission_id in owners else len(owners)
                start = Batch(batch.chunks[:shown], batch.notes[:noted])
                return [*batches[:number], *([start] if start else [])]
    raise AssertionError(f"{submission_id} has a reply and no input")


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
