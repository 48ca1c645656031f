"""Counts what units spend towards their submission and its budgets, once each."""

from typing import cast

from flue_workers.conversation.batch import Batch
from flue_workers.conversation.encoding import Json
from flue_workers.conversation.settlements import ReplyFailed, Settlement
from flue_workers.conversation.usage import Usage
from flue_workers.engine.attempt.context import AttemptContext
from flue_workers.engine.attempt.reply import ReplyContext
from flue_workers.engine.instance.scope import Scope
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.rows import Claim
from flue_workers.ledger.submissions import budgets, fence


def attempt_of(scope: Scope) -> AttemptContext:
    return cast(AttemptContext, scope.host)


def bill(scope: Scope, spent: Usage, model: str) -> Json:
    """Stored with the unit's result, so that a crash cannot part the two."""
    return {"submissionId": scope.host.claim.submission, "model": model, "usage": vars(spent)}


async def count(attempt: AttemptContext, key: str, billed: Json) -> bool:
    """Returns whether it had not been counted yet."""
    key, spent, claim = f"{key}.usage", Usage(**billed["usage"]), attempt.claim
    if billed["submissionId"] != claim.submission:
        return False  # The failed submission that this one retries has paid for it.
    if isinstance(attempt, ReplyContext):
        if is_new := key not in attempt.writer.memory.progress.steps:
            counted = {"type": "step", "key": key, "value": None}
            attempt.writer.add(Batch(notes=[spent.note(billed["model"]) | {"nested": True}, counted]))
    elif is_new := key not in attempt.step_log.steps:
        # A callback has no stream, so its row holds its usage.
        with attempt.waiter.busy():
            await attempt.step_log.once(key, "usage", lambda tx: bool(_charge_more(tx, claim, spent, False)))
    return is_new


async def check_budgets(attempt: AttemptContext, *, needs_more: bool) -> None:
    """Raises `ReplyFailed` if one of the submission's budgets is used up."""
    if not attempt.submission.budgets:
        return
    with attempt.waiter.busy():
        if isinstance(attempt, ReplyContext):
            settlement = await attempt.charge(needs_more=needs_more)
        else:
            settlement = await attempt.runtime.write_with_retry(
                _charge_more, attempt.claim, Usage(), needs_more
            )
    if settlement:
        raise ReplyFailed(settlement)


def _charge_more(tx: Transaction, claim: Claim, more: Usage, needs_more: bool) -> Settlement | None:
    spent = fence.hold_claim(tx, claim).submission.usage + more
    return fence.alone(tx, budgets.charge_many, budgets.Charge(claim, spent, needs_more)).settlement
