"""One reader's own copy of a conversation."""

from dataclasses import dataclass, field
from typing import Self

from flue_api.auth.targets import Caller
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

    @classmethod
    async def load(cls, caller: Caller, head: Head) -> Self:
        shared = await caller.runtime.readers.fold(head)
        transcript = Transcript(map(message_replaced, shared.transcript.messages))
        transcript.settlements = list(shared.transcript.settlements)
        if shared.transcript.reply is None:
            transcript.reply = None
        return cls(head.uid, shared.head, transcript)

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
