"""What the model loop does about a request that failed or was cut off."""

import logging
from time import time

from flue_workers.conversation import chunks, closing
from flue_workers.conversation.encoding import timestamp
from flue_workers.engine.agent.spending import estimated_cut_off
from flue_workers.engine.attempt.reply import ReplyContext
from flue_workers.engine.providers import backoff, failures

log = logging.getLogger(__name__)


def close_partial(reply: ReplyContext) -> None:
    """Close a response that was cut off, and estimate its cost."""
    writer = reply.writer
    if writer.transcript.response_is_open:
        model = reply.definition.model_loop and reply.definition.model_loop.model
        writer.note(estimated_cut_off(model, writer.memory, writer.transcript))
        writer.add(closing.close_response(writer.transcript))


def pause_before_retry(reply: ReplyContext, error: Exception, took: float) -> float | None:
    """Record a try that failed after `took` seconds. If it is retried, show the wait and give its length."""
    writer, progress = reply.writer, reply.writer.memory.progress
    if reply.requests.open is None and not failures.is_from_model(error):
        # The agent's own code may raise a connection error too, and that is no outage of the provider.
        return None
    if reply.requests.open is not None:
        took = min(took, max(0, time() - reply.requests.open.started_at))
    if writer.transcript.response_is_open and writer.transcript.response_text().strip():
        took = 0
    close_partial(reply)
    # Durations are added up, because the next try may be on a host whose clock differs.
    time_left = reply.definition.retry_for - progress.retried_for - took
    transient = failures.transient_errors(error)
    if not transient or (pause := backoff.pause_after(transient, progress.retries, time_left)) is None:
        reply.requests.fail(error)
        return None
    reply.requests.fail(error, retry_at := time() + pause)
    writer.note({"type": "retry", "seconds": took + pause})
    summary = failures.summary(transient[-1])
    delay = {
        "reason": failures.reason(transient[-1]),
        "message": f"{summary[0].upper()}{summary[1:]}.",
        "tries": progress.retries,
        "seconds": round(pause, 1),
        "retryAt": timestamp(retry_at),
    }
    if writer.transcript.reply is None:
        writer.show(chunks.empty_reply(reply.submission.id))
    writer.show(chunks.data_part(writer.message_id, closing.DELAY, delay))
    words = failures.cause_of(error)["message"]
    log.warning("The model request will be tried again in %.1f s: %s", pause, words)
    return pause
