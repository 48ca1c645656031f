"""When each workflow that declares a cron last ran. Its times come from the code, not from here."""

from sqlalchemy import bindparam, select

from flue_workers.ledger.db.query import NOW, Query, bound
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.schema import crons
from flue_workers.schedule_spec import ScheduleSpec

_of = crons.c
_OF_AGENT = _of.agent == bindparam("name")
_IS_OWN = _OF_AGENT & (_of.spec == bindparam("described"))
_LOCK = Query(select(_of.last_at, NOW.label("now")).where(_IS_OWN).with_for_update(skip_locked=True))
_OTHERS = select(_of.spec).where(_OF_AGENT, _of.spec != bindparam("described")).correlate(None)
_FORGET_OTHERS = Query(
    crons.delete().where(_OF_AGENT, _of.spec.in_(_OTHERS.with_for_update(skip_locked=True)))
)
_DECLARE = Query(
    lambda flavour: (
        flavour.insert(crons).values(**bound("agent", "spec"), last_at=NOW).on_conflict_do_nothing()
    )
)
_FIRED = Query(crons.update().where(_IS_OWN).values(last_at=NOW))


def take_tick(tx: Transaction, agent: str, spec: ScheduleSpec) -> tuple[float | None, float | None]:
    """The tick that the caller must start a run for, if one is due, and the seconds until the next.

    Ticks that were missed collapse into one. A cron that is new, or has changed, counts from now.
    """
    own = {"name": agent, "described": f"{spec.cron} {spec.timezone}"}
    if (row := tx.row(_LOCK, **own)) is None:
        tx.rows(_DECLARE, agent=agent, spec=own["described"])
        return None, 0
    tx.note_time(row)
    tick = spec.next_time(row["last_at"], row["last_at"])
    if tick is None or tick > tx.now:
        return None, tick and tick - tx.now
    tx.rows(_FIRED, **own)
    # Not sooner, or two releases that run side by side would keep resetting each other's cron.
    tx.rows(_FORGET_OTHERS, **own)
    return tick, 0
