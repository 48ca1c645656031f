"""Keeps a waiting reply's `approvals` part current. A data part is something every Flue client can render."""

from flue_workers.conversation import chunks
from flue_workers.conversation.approvals import show_answers
from flue_workers.conversation.batch import Batch
from flue_workers.conversation.closing import APPROVALS
from flue_workers.conversation.encoding import Json, dumps
from flue_workers.conversation.transcript import Transcript
from flue_workers.conversation.waits import Wait
from flue_workers.ledger import stream
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.rows import InstanceRow, SubmissionRow
from flue_workers.ledger.submissions import submissions
from flue_workers.ledger.waits import waits


def show_requests(
    tx: Transaction, instance: InstanceRow, submission: SubmissionRow, ended: list[Wait]
) -> None:
    """Show what needs an answer from outside, here or in the work that this submission has started.

    Also show what became of the tool calls whose waits have just `ended`.
    """
    if submission.kind == "callback":
        return
    unanswered = [
        wait
        for wait in waits.open_requests_in_tree(tx, submission.root_id or submission.id)
        if wait.submission_id == submission.id or wait.path.startswith(f"{instance.path}/")
    ]
    if (ids := dumps([wait.id for wait in unanswered])) == submission.shown_requests:
        return
    submissions.save(tx, submission, shown_requests=ids)
    transcript = Transcript(stream.read_since(tx, instance.uid, submission.first_batch).chunks)
    reply = transcript.reply
    assert reply is not None
    requests = [wait.request(seen_from=instance.uid) for wait in unanswered]
    shown: list[Json] = next(
        (part["data"] for part in reply["parts"] if part["type"] == f"data-{APPROVALS}"), []
    )
    batch = Batch(show_answers(transcript, [wait for wait in ended if wait.step is None]))
    if requests != shown:
        batch.chunks.append(chunks.data_part(reply["id"], APPROVALS, requests))
        waits.nudge_parent(tx, submission)
    if batch:
        stream.append_locked(tx, instance.uid, batch)
