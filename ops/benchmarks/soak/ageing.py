"""Ages a ledger by passing submissions through its verbs, in large batches and with no model or worker.

Each is admitted, claimed, started, appended to, settled and indexed for search. Nothing vacuums but
PostgreSQL itself, so the tables and indexes end up as real work leaves them.
"""

import random
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import count
from multiprocessing import get_context
from typing import NamedTuple, TypeVar

import uvloop

from flue_workers.access import Caller
from flue_workers.address import Address
from flue_workers.app import App
from flue_workers.conversation.batch import Batch
from flue_workers.conversation.encoding import loads
from flue_workers.conversation.inputs import Message
from flue_workers.engine.monitoring.search_indexer import SearchIndexer
from flue_workers.engine.stores import Stores
from flue_workers.errors import Refusal
from flue_workers.ids import new_id
from flue_workers.ledger import stream
from flue_workers.ledger.db.transaction import Transaction
from flue_workers.ledger.effects import AttemptDue
from flue_workers.ledger.instances.ownership import Requester
from flue_workers.ledger.rows import Claim
from flue_workers.ledger.submissions import admission, attempts, claims, settling
from flue_workers.settings import Settings
from ops.benchmarks.load.turn import Json
from ops.benchmarks.soak.population import aged_name, owner_of, sentence
from ops.benchmarks.soak.recording import PLACEHOLDER, RecordedTurn
from ops.benchmarks.systems import System

#: Conversations that take their turns together.
_COHORT = 400
_AGENT = App().agent("probe")

R = TypeVar("R")
T = TypeVar("T")
Recordings = list[list[RecordedTurn]]


class Aged(NamedTuple):
    #: Those with a lower number all exist.
    conversations: int
    report: Json


class _Turn(NamedTuple):
    address: Address
    request: admission.AdmitRequest
    recorded: RecordedTurn
    batches: list[tuple[str, str]]


def age(system: System, recordings: Recordings, submissions: int) -> Aged:
    """No worker may be running. The even and the odd conversations share no tenant, so each has a process."""
    # Nobody is waiting for these commits, so they need not wait for the disk.
    url = f"{system.cluster.database_url}?synchronous_commit=off"
    settings = Settings(database_url=url, redis_url=system.cluster.redis_url)
    began = time.perf_counter()
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        halves = [pool.submit(_run, settings, recordings, first, submissions // 2) for first in (0, 1)]
        made, passed, indexing = zip(*(half.result() for half in halves), strict=True)
    seconds = time.perf_counter() - began
    report = {
        "submissions": sum(passed),
        "conversations": sum(made),
        "seconds": round(seconds),
        "indexing_ms_per_submission": round(1000 * sum(indexing) / sum(passed), 3),
    }
    return Aged(2 * min(made), report)


def _run(settings: Settings, recordings: Recordings, first: int, wanted: int) -> tuple[int, int, float]:
    return uvloop.run(_fill(settings, recordings, count(first, 2), wanted, random.Random(first)))


async def _fill(
    settings: Settings, recordings: Recordings, numbers: Iterator[int], wanted: int, chance: random.Random
) -> tuple[int, int, float]:
    """Gives the conversations made, the submissions passed, and the seconds spent on the search index."""
    stores, made, passed, indexing = Stores(settings), 0, 0, 0.0
    indexer = SearchIndexer(stores)
    while passed < wanted:
        cohort = {next(numbers): chance.choice(recordings) for _ in range(_COHORT)}
        for at in range(max(map(len, cohort.values()))):
            turns = [_turn(number, each[at], chance) for number, each in cohort.items() if at < len(each)]
            await _pass_through(stores, turns)
            passed += len(turns)
        made, began = made + _COHORT, time.perf_counter()
        for tenant in {owner_of(number).tenant for number in cohort}:
            while not await indexer.catch_up(tenant):
                pass
        indexing += time.perf_counter() - began
    await stores.close()
    return made, passed, indexing


def _turn(number: int, recorded: RecordedTurn, chance: random.Random) -> _Turn:
    """The recorded turn, with a submission and words of its own."""
    (tenant, user), submission_id = owner_of(number), new_id("sub")
    said = f"{sentence(chance)} order{number}x"

    def own(text: str) -> str:
        return text.replace(PLACEHOLDER, said).replace(recorded.submission_id, submission_id)

    request = admission.AdmitRequest(
        id=submission_id,
        agent=_AGENT,
        message=Message(own(recorded.body), caller=Caller(user)),
        requester=Requester(user),
        idempotency_key=submission_id if number % 3 == 0 else None,
    )
    address = Address.parse(tenant, f"/agents/probe/{aged_name(number)}")
    return _Turn(
        address, request, recorded, [(own(chunks), own(notes)) for chunks, notes in recorded.batches]
    )


async def _pass_through(stores: Stores, turns: list[_Turn]) -> None:
    async def for_each(verb: Callable[[Transaction, list[R]], Sequence[T | None]], asked: list[R]) -> list[T]:
        # Straight to the database, since there is nobody to announce anything to.
        results = await stores.ledger.write(lambda tx: verb(tx, asked))
        done = [each for each in results if each is not None and not isinstance(each, Refusal)]
        if len(done) < len(asked):
            raise RuntimeError(f"The ledger turned down some of a batch: {results}")
        return done

    admit = partial(admission.admit_many, limits=stores.settings)
    await for_each(admit, [(turn.address, turn.request) for turn in turns])
    claimed = await for_each(_claim, turns)
    # A worker that keeps the conversation in memory asks for no notes.
    started = await for_each(
        attempts.start_many, [attempts.StartRequest(claim, new_id("attempt"), 2**62) for claim in claimed]
    )
    running = list(zip(turns, claimed, (each.head + 1 for each in started), strict=True))
    for at in range(max(len(turn.batches) for turn in turns) - 1):
        appends = [
            stream.Append(claim, first + at, *(None if each == "[]" else each for each in turn.batches[at]))
            for turn, claim, first in running
            if at < len(turn.batches) - 1
        ]
        await for_each(stream.append_many, appends)
    await for_each(settling.finish_many, [_settle_request(*each) for each in running])


def _claim(tx: Transaction, turns: list[_Turn]) -> list[Claim | None]:
    tenants = {turn.address.tenant for turn in turns}
    own = [backlog for backlog in claims.backlogs(tx) if backlog.tenant in tenants]
    claims.claim_oldest(tx, {backlog: ["ageing"] * backlog.size for backlog in own})
    claimed = {each.claim.submission: each.claim for each in tx.effects if isinstance(each, AttemptDue)}
    return [claimed.get(turn.request.id) for turn in turns]


def _settle_request(turn: _Turn, claim: Claim, first: int) -> settling.SettleRequest:
    settlement, last = turn.recorded.settlement, Batch(*map(loads, turn.batches[-1]))
    tail = settling.Tail(first + len(turn.batches) - 1, last, turn.recorded.spent, not settlement.error)
    return settling.SettleRequest(claim, settlement, tail)
