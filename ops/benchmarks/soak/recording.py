"""Records what real attempts write, so that the aged conversations are ones that a worker can continue."""

from functools import partial
from typing import NamedTuple

from flue_workers.conversation import settlements
from flue_workers.conversation.batch import Batch
from flue_workers.conversation.encoding import dumps, loads
from flue_workers.conversation.settlements import Settlement
from flue_workers.conversation.usage import Usage
from flue_workers.ledger import stream
from flue_workers.ledger.db.connect import open_database
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.submissions import submissions
from ops.benchmarks.load.client import Client
from ops.benchmarks.load.scenarios import TOOL_ROUND
from ops.benchmarks.soak.population import Owner
from ops.benchmarks.systems import System

#: Stands in a recorded message for what its user wrote.
PLACEHOLDER = "PLACEHOLDER"

_SHORT, _TOOL, _LONG, _REFUSED = (8, ""), (20, TOOL_ROUND), (60, "pace_ms=2"), (3, "fail=400")
#: Conversations as the length and the script of each reply, with how many in a hundred are like that.
_SHAPES = (
    ([_SHORT], 20),
    ([_TOOL, _SHORT], 25),
    ([_SHORT, _LONG, _SHORT, _SHORT], 30),
    ([_LONG, _SHORT, _TOOL, _SHORT, _SHORT, _TOOL, _SHORT, _SHORT, _LONG, _SHORT], 20),
    ([_SHORT, _REFUSED, _SHORT], 4),
    ([_TOOL, _REFUSED], 1),
)


class RecordedTurn(NamedTuple):
    submission_id: str
    body: str
    #: Each batch's chunks and notes as JSON, without what the settlement adds to the last.
    batches: list[tuple[str, str]]
    settlement: Settlement
    spent: Usage


async def record(system: System) -> list[list[RecordedTurn]]:
    """A hundred conversations, in which each shape has its share."""
    ledger, conversations = open_database(system.cluster.database_url), []
    async with Owner("recording", "recorder").session() as http:
        client = Client(http, [system.url], 120)
        for number, (shape, share) in enumerate(_SHAPES):
            turns = []
            for tokens, script in shape:
                turn = await client.submit(tokens, f"{PLACEHOLDER} {script}", f"shape-{number}")
                if turn.verdict != "ok" and (tokens, script) != _REFUSED:
                    raise SystemExit(f"A reply that was to be recorded went wrong: {turn}")
                turns.append(await ledger.read(partial(_read, submission_id=turn.submission_id)))
            conversations += [turns] * share
    await ledger.close()
    return conversations


def _read(tx: Transaction, submission_id: str) -> RecordedTurn:
    row = submissions.get(tx, submission_id)
    assert row is not None and row.first_batch is not None
    *earlier, last = stream.read_batches(tx, row.instance_uid, row.first_batch - 1)
    tail = Batch(
        [chunk for chunk in last.chunks if chunk["type"] != "submission-settled"],
        [note for note in last.notes if note["type"] != "closed"],
    )
    settlement = settlements.completed(None)
    if row.error:
        cause = submissions.cause(tx, submission_id)
        settlement = Settlement("failed", loads(row.error), rejects_input=True, cause=cause)
    return RecordedTurn(
        submission_id,
        submissions.message(tx, submission_id)["body"],
        [(dumps(batch.chunks), dumps(batch.notes)) for batch in [*earlier, tail]],
        settlement,
        row.usage,
    )
