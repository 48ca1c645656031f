"""One reader's own copy of a conversation."""

from dataclasses import dataclass, field
from itertools import dropwhile
from typing import Self

from flue_api.auth.targets import ApiCaller
from flue_workers.conversation.encoding import Json
from flue_workers.conversation.transcript import Transcript
from flue_workers.engine.readers import Fold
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
        return cls(head.uid, shared.head, shared.transcript.copy())

    @classmethod
    async def reaching(cls, caller: ApiCaller, head: Head, submission_id: str, unsettled_at: int) -> Self:
        """The latest turns, back to the submission's at least.

        It had not settled by the batch `unsettled_at`. If nothing is known, that is `BEGINNING`.
        """

        def is_enough(fold: Fold) -> bool:
            return fold.after <= unsettled_at or fold.transcript.settlement_of(submission_id) is not None

        shared = await caller.runtime.readers.fold(head, is_enough)
        return cls(head.uid, shared.head, shared.transcript.copy())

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
        return self.transcript.settlement_of(submission_id)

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
