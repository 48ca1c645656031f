"""Answers from outside to the requests of parked submissions."""

from typing import get_args

from flue_workers import refusals
from flue_workers.address import Address
from flue_workers.conversation.encoding import Json, dumps
from flue_workers.conversation.waits import Call, RequestKind, Wait
from flue_workers.errors import Refusal
from flue_workers.ledger import schema
from flue_workers.ledger.db.query import Query, constant
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.instances import instances
from flue_workers.ledger.instances.deletion import SUBTREE
from flue_workers.ledger.rows import InstanceRow
from flue_workers.ledger.submissions import submissions
from flue_workers.ledger.waits import waits
from flue_workers.ledger.waits.parking import EXPIRED, has_expired, review_held

_of = schema.waits.c
_ANSWERED = Query(
    waits.WAIT.join(SUBTREE, SUBTREE.c.uid == _of.instance_uid)
    .where(waits.IS_REQUEST, _of.answer != constant(dumps(waits.WITHDRAWN)))
    .order_by(_of.asked_at, _of.id)
)


def answer_request(
    tx: Transaction, instance: InstanceRow, call_id: str, given: Json, by: str | None = None
) -> Wait:
    """Answer a request of `instance` or of a descendant. The first answer wins."""
    wait = find_request(tx, instance, call_id)
    owner = instances.lock(tx, wait.instance_uid)
    if owner is None or (current := waits.get(tx, wait.id)) is None:
        raise refusals.no_such_request()
    if has_expired(tx, current):
        current.answer = EXPIRED
    if current.answer is None:
        check_fits(current.call, given)
        waits.record_answer(tx, current, given, by)
        waiting = submissions.oldest_unsettled(tx, owner)
        assert waiting is not None
        review_held(tx, owner, waiting)
    elif current.answer != given:
        raise _too_late(current)
    return current


def answered(tx: Transaction, uid: str) -> list[Wait]:
    """The requests of the instance and its subtree that were answered or expired, the oldest first."""
    return [waits.wait_row(row) for row in tx.rows(_ANSWERED, uid=uid)]


def place_of(tx: Transaction, wait: Wait) -> Address | None:
    """Where the message that led to the request was sent, through any delegations. None if it is gone."""
    asking = submissions.get(tx, wait.submission_id)
    first = submissions.get(tx, asking.root_id) if asking and asking.root_id else asking
    instance = instances.get(tx, first.instance_uid) if first else None
    return instance.address if instance else None


def find_request(tx: Transaction, instance: InstanceRow, call_id: str) -> Wait:
    if call_id.isascii() and call_id.isprintable() and (wait := waits.get(tx, call_id)):
        owner = instances.get(tx, wait.instance_uid)
        found = [wait] if owner and instance.address.holds(owner.address) else []
    else:
        found = [wait for wait in waits.of_call(tx, instance.uid, call_id) if not wait.call.is_asked_again]
    if not found or found[-1].call.kind not in get_args(RequestKind):
        raise refusals.no_such_request()
    return found[-1]


def check_fits(call: Call, given: Json) -> None:
    """Refuse an answer that this kind of request has no use for."""
    takes_result = call.kind in ("result", "client")
    if takes_result and given["approved"] and "result" not in given:
        raise refusals.result_needed()
    if "result" in given and not (takes_result if given["approved"] else call.kind == "interrupted"):
        # Ignoring it would run a call whose sender believes that it is done.
        raise refusals.result_not_wanted()
    if call.kind != "approval" and "input" in given:
        raise refusals.input_not_wanted()


def _too_late(wait: Wait) -> Refusal:
    if wait.answer == waits.WITHDRAWN:
        return refusals.request_withdrawn()
    return refusals.already_answered(wait.verdict(), expired=wait.answer == EXPIRED)
