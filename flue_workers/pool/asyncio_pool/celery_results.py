"""Tells Celery how a job ended, in the shapes that its callbacks expect."""

from billiard.einfo import ExceptionInfo

from flue_workers.pool.asyncio_pool.job import Failure, Job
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


def record_return(job: Job, returned: Returned) -> None:
    if not job.terminated:  # Flower would replace "revoked" with this.
        job.on_result((False, returned.result, returned.seconds))


def record_failure(job: Job, failure: Failure, raised: Raised | None) -> None:
    if job.terminated:
        return
    if failure is Failure.TIMED_OUT:
        job.on_timeout(False, job.hard_limit)
        return
    try:
        raise _RemoteError(raised.error if raised else _LOSSES[failure])
    except _RemoteError as error:
        info = ExceptionInfo()
        info.exception = error
    info.traceback = raised.traceback if raised else ""
    # Not the error callback, which logs a traceback for each of the thousand jobs that one crash can end.
    job.on_result((True, info, None))
