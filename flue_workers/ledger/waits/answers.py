"""Answers from outside to the requests of parked submissions."""

from flue_workers import refusals
from flue_workers.conversation.encoding import Json
from flue_workers.conversation.waits import Call, Wait
from flue_workers.errors import Refusal
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.instances import instances
from flue_workers.ledger.rows import InstanceRow
from flue_workers.ledger.submissions import submissions
from flue_workers.ledger.waits import waits
from flue_workers.ledger.waits.parking import EXPIRED, has_expired, review_held


def answer_request(tx: Transaction, instance: InstanceRow, call_id: str, given: Json) -> None:
    """Answer a request of `instance` or of a descendant. The first answer wins."""
    wait = _find(tx, instance, call_id)
    owner = instances.lock(tx, wait.instance_uid)
    if owner is None or (current := waits.get(tx, wait.id)) is None:
        raise refusals.no_such_request()
    if has_expired(tx, current):
        current.answer = EXPIRED
    if current.answer is None:
        _check_fits(current.call, given)
        waits.record_answer(tx, current, given)
        waiting = submissions.oldest_unsettled(tx, owner)
        assert waiting is not None
        review_held(tx, owner, waiting)
    elif current.answer != given:
        raise _too_late(current.answer)


def _find(tx: Transaction, instance: InstanceRow, call_id: str) -> Wait:
    if call_id.isascii() and call_id.isprintable() and (wait := waits.get(tx, call_id)):
        owner = instances.get(tx, wait.instance_uid)
        found = [wait] if owner and instance.address.holds(owner.address) else []
    else:
        asked = waits.of_instance(tx, instance.uid)
        found = [wait for wait in asked if wait.call.id == call_id and not wait.call.is_asked_again]
    if not found or found[-1].call.kind == "delegation":
        raise refusals.no_such_request()
    return found[-1]


def _check_fits(call: Call, given: Json) -> None:
    if call.kind == "result" and given["approved"] and "result" not in given:
        raise refusals.result_needed()
    if "result" in given and (call.kind, given["approved"]) not in (("result", True), ("interrupted", False)):
        # Ignoring it would run a call whose sender believes that it is done.
        raise refusals.result_not_wanted()
    if call.kind != "approval" and "input" in given:
        raise refusals.input_not_wanted()


def _too_late(answer: Json) -> Refusal:
    if answer == waits.WITHDRAWN:
        return refusals.request_withdrawn()
    return refusals.already_answered(approved=answer["approved"], expired=answer == EXPIRED)
