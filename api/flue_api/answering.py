"""The one way in which a waiting tool call is answered, whatever protocol carried the answer."""

from collections.abc import Mapping
from typing import Any

from pydantic import ConfigDict, Field

from flue_api.auth.targets import Target
from flue_api.http.models import Wire
from flue_workers.conversation.encoding import Json, dumps, present
from flue_workers.errors import Refusal
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.rows import InstanceRow
from flue_workers.ledger.waits.answers import answer_request


class AnswerBody(Wire):
    # A misspelt `input` must not approve the call unedited.
    model_config = ConfigDict(extra="forbid")

    approved: bool
    reason: str | None = Field(
        None, max_length=10_000, description="Told to the model if the call is denied."
    )
    input: dict[str, Any] | None = Field(None, description="Arguments to run the call with instead.")
    result: Any = Field(None, description="The call's result, for one that waits for it or was interrupted.")

    def stored(self) -> Json:
        answer = present(approved=self.approved, reason=self.reason, input=self.input)
        return answer | ({"result": self.result} if "result" in self.model_fields_set else {})


async def answer_requests(
    target: Target, answers: Mapping[str, AnswerBody], *, ignore_moot_denials: bool = False
) -> None:
    """Store all of `answers`, which are keyed by tool call id, or none.

    A denial is moot if its call was already withdrawn, expired or denied. Some clients cannot go on
    until they have answered, so `ignore_moot_denials` lets such a denial pass.
    """
    stored = {call_id: answer.stored() for call_id, answer in answers.items()}
    if sum(len(dumps(each)) for each in stored.values()) > (
        limit := target.server.settings.max_tool_result_bytes
    ):
        raise Refusal(413, "payload_too_large", f"The answer is larger than {limit} bytes.")
    await target.runtime.write(_answer_all, await target.instance(), stored, ignore_moot_denials)


def _answer_all(
    tx: Transaction, instance: InstanceRow, answers: dict[str, Json], ignore_moot_denials: bool
) -> None:
    for call_id, answer in answers.items():
        try:
            answer_request(tx, instance, call_id, answer)
        except Refusal as refusal:
            is_moot = refusal.type == "approval_conflict" and not (refusal.meta or {}).get("approved")
            if answer["approved"] or not (is_moot and ignore_moot_denials):
                raise
