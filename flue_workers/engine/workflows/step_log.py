"""What a submission's earlier attempts did, and what this one adds."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from flue_workers.conversation.encoding import dumps
from flue_workers.conversation.waits import Wait
from flue_workers.engine.stores import Stores
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.rows import Claim, SubmissionRow
from flue_workers.ledger.submissions import steps
from flue_workers.ledger.submissions.steps import SaveRequest, Step
from flue_workers.ledger.waits import waits


class StepLog:
    def __init__(
        self,
        stores: Stores,
        save: Callable[[SaveRequest], Awaitable[object]],
        submission: SubmissionRow,
        retried: Sequence[str],
    ) -> None:
        """`retried` names the failed submissions that this one retries. What worked in them is kept."""
        self._stores = stores
        self._save = save
        self._claim: Claim = submission.claim
        self._unread = [*retried, *([submission.id] if submission.attempts > 1 else [])]
        self._reading = asyncio.Lock()
        self.steps: dict[str, Step] = {}
        #: The waits that steps have opened, by their calls' ids.
        self.waits: dict[str, Wait] = {}
        #: By call, the children's submissions that did not complete in the runs that this one retries.
        self.failed_children: dict[str, list[str]] = {}

    async def load(self) -> None:
        """Call this before looking at `steps` or `waits`."""
        if not self._unread:
            return
        async with self._reading:
            while self._unread:
                await self._read(self._unread[0])
                del self._unread[0]

    async def save(self, step: Step, seconds: float = 0) -> Step:
        await self._save(SaveRequest(self._claim, step, seconds))
        self.steps[step.key] = step
        return step

    async def once(self, key: str, name: str, verb: Callable[[Transaction], Any]) -> Any:
        """Make a write and record it together, unless it is recorded. Gives the verb's JSON result.

        The verb must pass the claim's fence.
        """
        is_repeat = False

        def recorded(tx: Transaction) -> Step:
            nonlocal is_repeat
            # A commit whose answer was lost may have been applied.
            if is_repeat and (found := steps.find(tx, self._claim, key)):
                return found
            is_repeat = True
            steps.add_effect(tx, self._claim, effect := Step(key, name, "effect", dumps(verb(tx))))
            return effect

        await self.load()
        if key not in self.steps:
            self.steps[key] = await self._stores.write_with_retry(recorded)
        return self.steps[key].value

    @property
    def has_effects(self) -> bool:
        return any(step.outcome == "effect" for step in self.steps.values())

    async def _read(self, submission_id: str) -> None:
        stored, waited = await self._stores.write_with_retry(
            lambda tx: (steps.of_submission(tx, submission_id), waits.of_submission(tx, submission_id))
        )
        is_own = submission_id == self._claim.submission
        self.steps |= {step.key: step for step in stored if is_own or step.outcome != "failed"}
        self.waits |= {wait.call.id: wait for wait in waited if wait.step and (is_own or _succeeded(wait))}
        for wait in waited:
            if wait.child_id and not is_own and not _succeeded(wait):
                self.failed_children.setdefault(wait.call.id, []).append(wait.child_id)


def _succeeded(wait: Wait) -> bool:
    answer = wait.answer or {}
    return "result" in answer or (wait.call.kind == "sleep" and "expired" in answer)
