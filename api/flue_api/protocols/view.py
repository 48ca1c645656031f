"""One reader's own copy of a conversation."""

from dataclasses import dataclass, field
from itertools import dropwhile
from typing import Self

from flue_api.auth.targets import ApiCaller
from flue_workers.conversation.chunks import message_replaced
from flue_workers.conversation.encoding import Json
from flue_workers.conversation.transcript import Transcript
from flue_workers.ledger.stream import Head


@dataclass
class View:
    #: The instance, or "" if it does not exist.
    uid: str = ""
    #: The number of the last batch that the transcript holds.
    offset: int = 0
    transcript: Transcript = field(default_factory=Transcript)
    #: Chunks are dropped until this submission's first.
    _starts_with: str | None = None

    @classmethod
    def before(cls, uid: str, offset: int, submission_id: str) -> Self:
        """A view of only the submission and what follows it, which costs nothing to load.

        The submission must begin after `offset`, and must not join a reply.
        """
        return cls(uid, offset, _starts_with=submission_id)

    @classmethod
    async def load(cls, caller: ApiCaller, head: Head) -> Self:
        shared = await caller.runtime.readers.fold(head)
        transcript = Transcript(map(message_replaced, shared.transcript.messages))
        transcript.settlements = list(shared.transcript.settlements)
        transcript.replaced = list(shared.transcript.replaced)
        if shared.transcript.reply is None:
            transcript.reply = None
        return cls(head.uid, shared.head, transcript)

    def apply(self, chunk: Json) -> None:
        if self._starts_with in (None, chunk.get("message", chunk).get("submissionId")):
            self._starts_with = None
            self.transcript.apply(chunk)

    def input_after(self, submission_id: str) -> str | None:
        """The id of the first later message that the submission's reply did not answer."""
        settlements = self.transcript.settlements
        answered = {
            each["submissionId"]
            for each in settlements
            if each.get("answeredBySubmissionId") == submission_id
        }
        inputs = [
            each for each in self.transcript.messages if "submissionId" in each and not each.get("unanswered")
        ]
        later = dropwhile(lambda each: each["submissionId"] != submission_id, inputs)
        return next(
            (each["id"] for each in later if each["submissionId"] not in {submission_id, *answered}), None
        )

    def settlement(self, submission_id: str) -> Json | None:
        settlements = reversed(self.transcript.settlements)
        return next((each for each in settlements if each["submissionId"] == submission_id), None)

    def reply_to(self, submission_id: str) -> Json | None:
        """The reply that answers the submission, which is another submission's if this one joined it."""
        if settlement := self.settlement(submission_id):
            return self._message("assistant", settlement.get("answeredBySubmissionId", ""))
        has_begun = self._message("user", submission_id) or self._message("system", submission_id)
        return self.transcript.reply if has_begun else None

    def _message(self, role: str, submission_id: str) -> Json | None:
        for message in reversed(self.transcript.messages):
            if message["role"] == role and message.get("submissionId") == submission_id:
                return message
        return None
