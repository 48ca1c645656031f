"""A message to a root instance that is new or idle. A worker with a free slot gets the claim at once."""

from sqlalchemy import text

from flue_workers.address import Address
from flue_workers.conversation.encoding import dumps
from flue_workers.ids import new_id
from flue_workers.ledger.db.transaction import Query, Transaction
from flue_workers.ledger.effects import AttemptDue, DriveDue
from flue_workers.ledger.rows import Claim
from flue_workers.ledger.submissions.admission import AdmitRequest, Admitted
from flue_workers.ledger.submissions.claims import RESEND_AFTER
from flue_workers.settings import Settings

_ADMIT = Query(
    text(f"""
    WITH worker AS (
        SELECT id FROM flue_workers w, LATERAL (
            SELECT count(*) AS running FROM flue_submissions WHERE worker_id = w.id AND status = 'running'
        ) load
        WHERE id = ANY(CAST((SELECT CAST(:candidates AS text[])) AS text[]))
            AND alive_until > flue_now() AND NOT draining AND slots > running
            AND NOT EXISTS (SELECT FROM flue_submissions WHERE status = 'ready')
        ORDER BY running * 1.0 / slots, random() LIMIT 1
    ), room AS (
        SELECT count(*) AS claims FROM worker
        HAVING CASE WHEN count(*) = 1 THEN true ELSE :most_queued >
            (SELECT count(*) FROM flue_submissions WHERE tenant = :tenant AND status = 'ready')
            + (SELECT count(*) FROM flue_submissions WHERE tenant = :tenant AND status = 'queued')
        END
    ), idle AS (
        SELECT uid, admitted_seq, (SELECT max(number) FROM flue_batches WHERE instance_uid = i.uid) AS head
        FROM flue_instances i
        WHERE address_key = :address_key AND admitted_seq = settled_seq
            AND admitted_seq = (SELECT admitted_seq FROM flue_instances WHERE address_key = :address_key)
            AND NOT EXISTS (SELECT FROM flue_submissions WHERE id = :id)
            AND NOT EXISTS (
                SELECT FROM flue_submissions WHERE idempotency_key = :key AND instance_uid = i.uid
            )
        FOR NO KEY UPDATE SKIP LOCKED
    ), continued AS (
        UPDATE flue_instances i
        SET fence = fence + claims, admitted_seq = idle.admitted_seq + 1, active_at = flue_now()
        FROM idle, room WHERE i.uid = idle.uid
        RETURNING i.uid, fence, i.admitted_seq, head
    ), created AS (
        INSERT INTO flue_instances (
            uid, address_key, tenant, path, agent, initial_data, created_at, active_at,
            fence, admitted_seq, settled_seq, state_version
        )
        SELECT :uid, :address_key, :tenant, :path, :agent, :initial_data, flue_now(), flue_now(),
            claims, 1, 0, 0
        FROM room WHERE NOT EXISTS (SELECT FROM flue_instances WHERE address_key = :address_key)
        ON CONFLICT (address_key) DO NOTHING
        RETURNING uid, fence, admitted_seq, 0 AS head
    ), admitted AS (
        SELECT instance.*, worker.id AS worker_id
        FROM (TABLE continued UNION ALL TABLE created) instance LEFT JOIN worker ON true
    ), stored AS (
        INSERT INTO flue_submissions (
            id, instance_uid, seq, tenant, agent, message, may_join, idempotency_key, digest, traceparent,
            timeout, max_attempts, abort_grace, max_tokens, max_cost, admitted_at, ready_at, deadline,
            abort_requested, attempts, crashes, shared_crashes, isolate, worker_id, status, resend_at
        )
        SELECT :id, uid, admitted_seq, :tenant, :agent, :message, :may_join, :key, :digest, :traceparent,
            :timeout, :max_attempts, :abort_grace, :max_tokens, :max_cost,
            flue_now(), flue_now(), flue_now() + :timeout, false, 0, 0, 0, false, worker_id,
            CASE WHEN worker_id IS NULL THEN 'ready' ELSE 'running' END,
            CASE WHEN worker_id IS NOT NULL THEN flue_now() + {RESEND_AFTER} END
        FROM admitted
    )
    TABLE admitted
    """)
)


def suits(address: Address, sending: AdmitRequest) -> bool:
    is_plain = not (sending.message.attachments or sending.only_new or sending.only_uid is not None)
    return is_plain and len(address.hops) == 1


def admit(tx: Transaction, address: Address, sending: AdmitRequest, limits: Settings) -> Admitted | None:
    agent = sending.agent
    row = tx.row(
        _ADMIT,
        candidates=list(sending.candidates),
        most_queued=limits.max_queued_per_tenant,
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
    claim, worker_id = Claim(sending.id, row["uid"], row["fence"]), row["worker_id"]
    tx.effects.append(
        AttemptDue(claim, worker_id, address.path, float(agent.timeout), isolate=False)
        if worker_id
        else DriveDue()
    )
    return Admitted(sending.id, row["uid"], row["head"] or 0)
