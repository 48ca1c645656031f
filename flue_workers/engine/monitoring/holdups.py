"""Why a submission is not running."""

from collections import Counter
from typing import NamedTuple, get_args

from flue_workers.app import App
from flue_workers.conversation.waits import RequestKind
from flue_workers.ledger.cluster import workers
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.instances import instances
from flue_workers.ledger.rows import SubmissionRow
from flue_workers.ledger.submissions import claims, submissions
from flue_workers.ledger.waits import waits
from flue_workers.settings import Settings

_MOST_NAMED = 100


class Holdup(NamedTuple):
    reason: str
    message: str
    #: The submissions that it waits for.
    blockers: list[str] | None = None
    #: When it goes on by itself.
    until: float | None = None
    events: list[str] | None = None


def holdup(tx: Transaction, submission: SubmissionRow, app: App, settings: Settings) -> Holdup | None:
    """None if it is running or has settled."""
    match submission.status:
        case "queued" | "joined":
            return _behind_another(tx, submission)
        case "waiting" if submission.wake_at is not None:
            message = "It is waiting to try the model's provider again."
            return Holdup("postponed", message, until=submission.wake_at)
        case "waiting":
            return _unanswered(tx, submission)
        case "ready":
            return _unclaimed(tx, submission, app, settings)
        case "running" if not submission.has_attempt:
            return Holdup("starting", "It has been given to a worker, which has not begun it yet.")
    return None


def _behind_another(tx: Transaction, submission: SubmissionRow) -> Holdup | None:
    instance = instances.get(tx, submission.instance_uid)
    oldest = submissions.oldest_unsettled(tx, instance) if instance else None
    ahead = (submission.seq or 0) - (oldest.seq or 0) if oldest else 0
    if oldest is None or ahead <= 0 or (submission.status == "joined" and oldest.has_attempt):
        return None
    message = f"It is behind {ahead} in its conversation, which is at {oldest.id}."
    return Holdup("behind", message, [oldest.id])


def _unanswered(tx: Transaction, submission: SubmissionRow) -> Holdup:
    asked = [wait for wait in waits.of_submission(tx, submission.id) if wait.answer is None]
    if tools := [wait.call.tool_name for wait in asked if wait.call.kind in get_args(RequestKind)]:
        return Holdup("approval", f"It needs an answer about its call to {_listed(tools)}.")
    if events := sorted({wait.call.tool_name for wait in asked if wait.call.kind == "event"}):
        return Holdup("event", f"It is waiting for the event {_listed(events)}.", events=events[:_MOST_NAMED])
    if children := [wait.child_id for wait in asked if wait.child_id]:
        message = f"It is waiting for delegated work: {_listed(children)}."
        return Holdup("children", message, children[:_MOST_NAMED])
    if sleeps := [wait for wait in asked if wait.call.kind == "sleep"]:
        first = min(sleeps, key=lambda wait: wait.expires_at or 0)
        return Holdup("sleep", f"It is sleeping in {first.call.tool_name}.", until=first.expires_at)
    if submission.parent_id is not None and not submission.attempts:
        message = "Its parent's `map` is running as many children as its `concurrency` allows."
        return Holdup("map_concurrency", message, [submission.parent_id])
    return _awaits_drive()


def _listed(names: list[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")


def _unclaimed(tx: Transaction, submission: SubmissionRow, app: App, settings: Settings) -> Holdup:
    agent = app.agents.get(submission.agent)
    able = [worker for worker in workers.all_workers(tx) if worker.takes(submission.agent)]
    if not able:
        advice = f" Start one that takes the queue {agent.queue!r}." if agent else ""
        return Holdup("no_worker", f"No live worker serves the agent {submission.agent!r}.{advice}")
    loads, by_worker = claims.loads(tx), Counter[str]()
    for load in loads:
        by_worker[load.worker_id] += load.running
    cap = settings.tenant_concurrency
    if cap and sum(load.running for load in loads if load.tenant == submission.tenant) >= cap:
        return Holdup("tenant_cap", f"Its tenant is at its cap of {cap} (FLUE_TENANT_CONCURRENCY).")
    cap = agent.concurrency if agent else None
    if cap and sum(load.running for load in loads if load.agent == submission.agent) >= cap:
        return Holdup("agent_cap", f"The agent {submission.agent!r} is at its `concurrency` of {cap}.")
    if all(by_worker[worker.id] >= worker.slots for worker in able):
        return Holdup("slots_busy", "Every slot of the workers that serve its agent is in use.")
    return _awaits_drive()


def _awaits_drive() -> Holdup:
    message = "Nothing holds it up, so the next drive takes it. If this lasts, run `flue-workers doctor`."
    return Holdup("drive", message)
