"""Keeps a waiting reply's `approvals` part current. A data part is something every Flue client can render."""

from flue_workers.conversation import chunks
from flue_workers.conversation.approvals import show_answers
from flue_workers.conversation.batch import Batch
from flue_workers.conversation.closing import APPROVALS
from flue_workers.conversation.encoding import dumps, loads
from flue_workers.conversation.transcript import Transcript
from flue_workers.conversation.waits import Wait
from flue_workers.ledger import stream
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.rows import InstanceRow, SubmissionRow
from flue_workers.ledger.submissions import submissions
from flue_workers.ledger.waits import waits

#: The whole list is sent again at each change, so it has only the oldest requests of sub-agents.
_MOST_FROM_BELOW = 64


def show_requests(
    tx: Transaction, instance: InstanceRow, submission: SubmissionRow, ended: list[Wait]
) -> None:
    """Show what needs an answer from outside, here or in the work that this submission has started.

    Also show what became of the tool calls whose waits have just `ended`.
    """
    if submission.kind == "callback":
        return
    unanswered = waits.open_requests(tx, instance, submission, _MOST_FROM_BELOW)
    ids, earlier = [wait.id for wait in unanswered], loads(submission.shown_requests or "null")
    if earlier and earlier["ids"] == ids:
        return
    requests = [wait.request(seen_from=instance.uid) for wait in unanswered]
    answered_calls = [wait for wait in ended if wait.step is None and wait.child_id is None]
    if earlier and not answered_calls:
        # The reply is not read, since it holds every earlier version of the list.
        reply_id, batch, is_new = earlier["replyId"], Batch(), True
    else:
        transcript = Transcript(stream.read_since(tx, instance.uid, submission.first_batch).chunks)
        assert transcript.reply is not None
        reply_id, batch = transcript.reply["id"], Batch(show_answers(transcript, answered_calls))
        is_new = requests != chunks.data_of(transcript.reply, APPROVALS, [])
    submissions.save(tx, submission, shown_requests=dumps({"replyId": reply_id, "ids": ids}))
    if is_new:
        batch.chunks.append(chunks.data_part(reply_id, APPROVALS, requests))
        waits.nudge_parent(tx, submission)
    if batch:
        stream.append_locked(tx, instance.uid, batch)
