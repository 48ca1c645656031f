"""Asking the model again in place: what a redo or a retry takes back from the transcript and the memory.

A turn is a reply with the inputs that it answers. In the notes, it ends with a `closed` note.
The `history` note with which a retry moves a message names its submission as `retried`.
Nothing leaves the stream, so a turn that was taken back can still be exported.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

from pydantic_ai.messages import ModelMessage, ModelRequest, ModelRequestPart, ModelResponse, UserPromptPart

from flue_workers.conversation import chunks, fingerprints
from flue_workers.conversation.batch import Batch
from flue_workers.conversation.encoding import Json
from flue_workers.conversation.inputs import input_batch, reply_options
from flue_workers.conversation.memory import Memory, is_continue
from flue_workers.conversation.model_messages import prompt_part
from flue_workers.conversation.transcript import Transcript, subject_of
from flue_workers.errors import Refusal

_RESUME = (
    "Your reply to an earlier message failed before it was complete. Finish that reply now. "
    "The tool calls that have results above need not be made again."
)

Turn = list[Json]


def unknown_message() -> Refusal:
    return Refusal(404, "submission_not_found", "This conversation has no such message.")


def already_replaced(by: str) -> Refusal:
    return Refusal(409, "redo_conflict", "This message has already been replaced.", meta={"submissionId": by})


def redo_batch(stream: Batch, submission_id: str, stored: Json) -> Batch:
    """What a redo adds to `stream`, in place of a plain input, when it is answered."""
    transcript, turns, target = Transcript(stream.chunks), _turns(stream.notes), stored["redo"]["of"]
    if transcript.input_of(target) is None:
        return input_batch(submission_id, stored)
    if stored["redo"]["mode"] == "retry":
        return _retry(transcript, turns, submission_id, stored)
    at = _turn_of(turns, target)
    inputs = [] if at is None else _inputs(turns[at])
    ids = [note["submissionId"] for note in inputs] or [target]
    batch = _rewind(transcript, turns, ids[0], submission_id)
    # The reply's other inputs are asked again too, except that an edit drops those that followed it.
    for each in ids if stored["redo"]["mode"] == "regenerate" else ids[: ids.index(target) + 1]:
        if each == target:
            batch += input_batch(submission_id, stored)
        elif shown := transcript.input_of(each):
            batch += Batch([chunks.message_replaced(shown)], [inputs[ids.index(each)]])
    return batch


def can_redo_from(notes: list[Json], submission_id: str) -> bool:
    """Whether a snapshot and the notes after it will do for a redo of this submission."""
    turns = _turns(notes)
    # Taking back a retry needs the turn that it moved a message from.
    return _turn_of(turns, submission_id) is not None and not _retried(turns)


def inputs_answered_with(notes: list[Json], submission_id: str) -> list[str]:
    """The submissions of the turn that this one is in."""
    turns = _turns(notes)
    at = _turn_of(turns, submission_id)
    return [] if at is None else [note["submissionId"] for note in _inputs(turns[at])]


def stored_form(stream: Batch, submission_id: str) -> Json:
    """A message as the stream has it, for one that came with a fork or an import and so has no row."""
    transcript = Transcript(stream.chunks)
    sent = (each for each in [*transcript.messages, *transcript.replaced] if each["role"] != "assistant")
    if (shown := next((each for each in sent if each.get("submissionId") == submission_id), None)) is None:
        raise unknown_message()
    notes = (note for note in _inputs(stream.notes) if note["submissionId"] == submission_id)
    return {
        "body": "".join(part["text"] for part in shown["parts"] if part["type"] == "text"),
        "files": [part for part in shown["parts"] if part["type"] == "file"],
        "signal": next(notes, {}).get("signal"),
    }


def _rewind(transcript: Transcript, turns: list[Turn], first: str, submission_id: str) -> Batch:
    """Take back the input of the submission `first`, and all that came after it."""
    owners = [message.get("submissionId") for message in transcript.messages]
    cut = owners.index(first)
    dropped = [at for owner in set(owners[cut:]) if (at := _turn_of(turns, owner)) is not None]
    kept = turns[: (end := min(dropped, default=len(turns)))]
    # A retry that is dropped here had moved its message, which does not return to its old place.
    for moved in _retried(turns[end:]):
        if (at := _turn_of(turns, moved)) is not None and at < end:
            kept.append([_Failure(kept, at, moved).take_back()])
    earlier = _memory(kept)
    note = _memory(turns).mirror(earlier.messages, earlier.pending)
    return Batch([chunks.reset(transcript.messages[:cut], transcript.settlements, submission_id)], [note])


def _retry(transcript: Transcript, turns: list[Turn], submission_id: str, stored: Json) -> Batch:
    """Move the failed message to the end. If its reply called tools, finish that reply instead."""
    target = stored["redo"]["of"]
    others = [message for message in transcript.messages if subject_of(message) != target]
    taken_back = Batch([chunks.reset(others, transcript.settlements, submission_id)])
    if (at := _turn_of(turns, target)) is None:
        return taken_back + input_batch(submission_id, stored)
    failure = _Failure(turns, at, target)
    if failure.has_called_tools:
        return (input_batch if failure.prompt is None else _resume)(submission_id, stored)
    taken_back.notes.append(failure.take_back())
    return taken_back + (_resume if failure.input.get("resumes") else input_batch)(submission_id, stored)


class _Failure:
    """Finds a failed message of the turn `at`, and its unfinished reply, in what `turns` leave in memory."""

    def __init__(self, turns: list[Turn], at: int, submission_id: str) -> None:
        inputs = _inputs(turns[at])
        self.input = next(each for each in inputs if each["submissionId"] == submission_id)
        memory, moved_since, moved_copies = Memory(), set(_retried(turns[at:])), 0
        for turn in turns[:at]:
            is_moved = any(each["submissionId"] in moved_since for each in _inputs(turn))
            known = len(_copies(memory, self.input)) if is_moved else 0
            memory.extend(turn)
            moved_copies += is_moved and len(_copies(memory, self.input)) > known
        # The same words may have been sent before. A refused or compacted input is not there at all.
        earlier_copies, self._start = len(_copies(memory, self.input)), len(memory.messages)
        memory.extend(turns[at])
        was_remembered = len(_copies(memory, self.input)) > earlier_copies
        responses = [each for each in memory.messages[self._start :] if isinstance(each, ModelResponse)]
        self.has_called_tools = any(each["type"] == "started" for each in turns[at]) or any(
            each.tool_calls for each in responses
        )
        # The reply belongs to the turn's first message.
        self._responses = responses if self.input is inputs[0] else []
        memory.extend(chain.from_iterable(turns[at + 1 :]))
        copies = _copies(memory, self.input)[earlier_copies - moved_copies :]
        self.prompt = copies[0] if was_remembered and copies else None
        self._memory = memory

    def take_back(self) -> Json:
        """The note that removes the message and its reply."""
        memory = self._memory
        messages = _without(memory.messages, self.prompt, responses_in=self._reply_range())
        note = memory.mirror(messages, [part for part in memory.pending if part is not self.prompt])
        return note | {"retried": self.input["submissionId"]}

    def _reply_range(self) -> range:
        """It follows its prompt, which a retry of an earlier message has moved up."""
        messages = self._memory.messages
        holders = (at for at, each in enumerate(messages) if any(part is self.prompt for part in each.parts))
        start = next(holders, self._start)
        later = [at for at in range(start, len(messages)) if isinstance(messages[at], ModelResponse)]
        own = later[: len(self._responses)]
        found = [fingerprints.of_message(messages[at]) for at in own]
        is_intact = found == list(map(fingerprints.of_message, self._responses))
        return range(start, own[-1] + 1) if own and is_intact else range(0)


def _resume(submission_id: str, stored: Json) -> Batch:
    """Ask for the rest of a reply, on the terms that its message set."""
    batch = input_batch(submission_id, {"body": _RESUME, "files": [], "signal": {"type": "retry"}})
    batch.notes[0] |= {"resumes": True, "options": reply_options(stored)}
    return batch


def _without(
    messages: Sequence[ModelMessage], unwanted: ModelRequestPart | None, *, responses_in: range
) -> list[ModelMessage]:
    kept: list[ModelMessage] = []
    for at, message in enumerate(messages):
        if isinstance(message, ModelResponse):
            kept += [] if at in responses_in else [message]
        elif parts := [
            part
            for part in message.parts
            if part is not unwanted and not (at in responses_in and is_continue(part))
        ]:
            kept.append(replace(message, parts=parts))
    return kept


def _copies(memory: Memory, note: Json) -> list[UserPromptPart]:
    """The prompts in `memory` that say what this input said."""
    wanted = fingerprints.fingerprint(prompt_part(note["text"], note["files"]).content)
    requests = (message for message in memory.history() if isinstance(message, ModelRequest))
    prompts = (part for request in requests for part in request.parts if isinstance(part, UserPromptPart))
    return [part for part in prompts if fingerprints.fingerprint(part.content) == wanted]


def _retried(turns: list[Turn]) -> list[str]:
    """The submissions whose messages were moved in these turns, in that order."""
    return [note["retried"] for turn in turns for note in turn if "retried" in note]


def _turns(notes: list[Json]) -> list[Turn]:
    turns: list[Turn] = [[]]
    for note in notes:
        if note["type"] == "input" and turns[-1] and turns[-1][0]["type"] != "input":
            # What a redo took back before its input stands, even if its own turn is taken back.
            turns.append([])
        turns[-1].append(note)
        if note["type"] == "closed":
            turns.append([])
    return turns


def _inputs(turn: Turn) -> list[Json]:
    return [note for note in turn if note["type"] == "input"]


def _turn_of(turns: list[Turn], submission_id: str | None) -> int | None:
    """The latest turn with this input. One that joined a reply is in each redo of that reply."""
    for at in reversed(range(len(turns))):
        if any(note["submissionId"] == submission_id for note in _inputs(turns[at])):
            return at
    return None


def _memory(turns: list[Turn]) -> Memory:
    return Memory(chain.from_iterable(turns))
