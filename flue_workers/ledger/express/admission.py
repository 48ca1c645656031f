"""A message to a root instance that is new or idle, claimed at once by a worker with a free slot."""

from sqlalchemy import text

from flue_workers.address import Address
from flue_workers.conversation.encoding import dumps
from flue_workers.ids import new_id
from flue_workers.ledger.admission import Admitted, Sending
from flue_workers.ledger.claims import RESEND_AFTER
from flue_workers.ledger.effects import AttemptDue
from flue_workers.ledger.rows import Claim
from flue_workers.ledger.transaction import Query, Transaction

_ADMIT = Query(
    text(f"""
    WITH worker AS (
        SELECT id FROM flue_workers w, LATERAL (
            SELECT count(*) AS running FROM flue_submissions WHERE worker_id = w.id AND status = 'running'
        ) load
        WHERE id = ANY((SELECT CAST(:candidates AS text[]))::text[])
            AND alive_until > flue_now() AND NOT draining AND slots > running
            AND NOT EXISTS (SELECT FROM flue_submissions WHERE status = 'ready')
        ORDER BY running * 1.0 / slots, random() LIMIT 1
    ), seen AS (
        SELECT uid, fence, (SELECT max(number) FROM flue_batches WHERE instance_uid = i.uid) AS head
        FROM flue_instances i
        WHERE address_key = :address_key AND admitted_seq = settled_seq
            AND NOT EXISTS (SELECT FROM flue_submissions WHERE id = :id)
            AND NOT EXISTS (
                SELECT FROM flue_submissions WHERE idempotency_key = :key AND instance_uid = i.uid
            )
    ), instance AS (
        INSERT INTO flue_instances AS i (
            uid, address_key, tenant, path, agent, initial_data, created_at, active_at,
            fence, admitted_seq, settled_seq, state_version
        )
        SELECT :uid, :address_key, :tenant, :path, :agent, :initial_data, flue_now(), flue_now(), 1, 1, 0, 0
        FROM worker
        ON CONFLICT (address_key) DO UPDATE
        SET fence = i.fence + 1, admitted_seq = i.admitted_seq + 1, active_at = flue_now()
        WHERE i.admitted_seq = i.settled_seq AND (i.uid, i.fence) = (SELECT uid, fence FROM seen)
        RETURNING uid, fence, admitted_seq
    ), submission AS (
        INSERT INTO flue_submissions (
            id, instance_uid, seq, tenant, agent, message, may_join, idempotency_key, digest, traceparent,
            timeout, max_attempts, abort_grace, max_tokens, max_cost,
            admitted_at, ready_at, deadline, status, worker_id, resend_at,
            abort_requested, attempts, crashes, shared_crashes, isolate
        )
        SELECT :id, uid, admitted_seq, :tenant, :agent, :message, :may_join, :key, :digest, :traceparent,
            :timeout, :max_attempts, :abort_grace, :max_tokens, :max_cost,
            flue_now(), flue_now(), flue_now() + :timeout, 'running', worker.id, flue_now() + {RESEND_AFTER},
            false, 0, 0, 0, false
        FROM instance, worker
    )
    SELECT uid, fence, worker.id AS worker_id, (SELECT head FROM seen WHERE uid = instance.uid)
    FROM instance, worker
    """)
)


def suits(address: Address, sending: Sending) -> bool:
    is_plain = not (sending.message.attachments or sending.only_new or sending.only_uid is not None)
    return is_plain and len(address.hops) == 1 and bool(sending.candidates)


def admit(tx: Transaction, address: Address, sending: Sending) -> Admitted | None:
    agent = sending.agent
    row = tx.row(
        _ADMIT,
        candidates=list(sending.candidates),
        uid=new_id("inst"),
        address_key=address.key,
        tenant=address.tenant,
        path=address.path,
        agent=address.agent,
        initial_data=dumps(sending.initial_data),
        id=sending.id,
        message=dumps(sending.message.stored()),
        may_join=sending.may_join,
        key=sending.hashed_key,
        digest=sending.digest,
        traceparent=sending.traceparent,
        timeout=agent.timeout,
        max_attempts=agent.max_attempts,
        abort_grace=agent.abort_grace,
        max_tokens=agent.max_tokens,
        max_cost=agent.max_cost,
    )
    if row is None:
        return None
    claim = Claim(sending.id, row["uid"], row["fence"])
    tx.effects.append(AttemptDue(claim, row["worker_id"], address.path, float(agent.timeout), isolate=False))
    return Admitted(sending.id, row["uid"], row["head"] or 0)
