"""Admits a message in place of an earlier one."""

from flue_api.auth.targets import Target
from flue_workers.engine.dispatch.admission import prepared
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.rows import InstanceRow
from flue_workers.ledger.submissions import fence, retries
from flue_workers.ledger.submissions.admission import AdmitRequest, Admitted


async def admit_redo(
    target: Target, instance: InstanceRow, submission_id: str, request: AdmitRequest
) -> Admitted:
    request = await prepared(target.runtime, request)

    def redo(tx: Transaction) -> Admitted:
        return retries.redo(tx, fence.hold(tx, instance.uid), submission_id, request, target.server.settings)

    return await target.runtime.write(redo)
