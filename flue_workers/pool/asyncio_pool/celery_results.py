"""Tells Celery how a job ended, in the shapes that its callbacks expect."""

from billiard.einfo import ExceptionInfo
from billiard.exceptions import Terminated

from flue_workers.pool.asyncio_pool.job import Ending, Failure, Job
from flue_workers.pool.asyncio_pool.messages import Raised, Returned

_LOSSES = {
    Failure.CRASHED_ALONE: "WorkerLostError('Its process died.')",
    Failure.CRASHED_AMONG_OTHERS: "WorkerLostError('Its process died with several jobs in it.')",
    Failure.BYSTANDER: "WorkerLostError('The pool shut down, or killed its process over another job.')",
}


class _RemoteError(Exception):
    """Stands in for an exception of which the parent has only the text."""

    def __repr__(self) -> str:
        return str(self)


def record_return(job: Job, returned: Returned, ending: Ending | None) -> None:
    if job.terminated:  # Flower would replace "revoked" with this.
        return
    if ending is None:
        job.on_result((False, returned.result, returned.seconds))
    else:
        _record_error(job, (Terminated if ending.state == "REVOKED" else _RemoteError)(ending.text))


def record_failure(job: Job, failure: Failure, raised: Raised | None) -> None:
    if job.terminated:
        return
    if failure is Failure.TIMED_OUT:
        job.on_timeout(False, job.hard_limit)
    elif raised:
        _record_error(job, _RemoteError(raised.error), raised.traceback)
    else:
        _record_error(job, _RemoteError(_LOSSES[failure]))


def _record_error(job: Job, error: Exception, traceback: str = "") -> None:
    try:
        raise error
    except Exception:
        info = ExceptionInfo()
    info.exception, info.traceback = error, traceback
    # Not the error callback, which logs a traceback for each of the thousand jobs that one crash can end.
    job.on_result((True, info, None))
