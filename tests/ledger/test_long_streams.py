"""Reading a part of a stream, or a merged one, gives just what reading all of it as it was written does."""

import asyncio

import pytest
from sqlalchemy.util import await_

from flue_workers.conversation import chunks, closing, fingerprints, forking, paging, redoing, settlements
from flue_workers.conversation.batch import BEGINNING, Batch
from flue_workers.conversation.encoding import dumps, loads
from flue_workers.conversation.inputs import Attachment, input_batch
from flue_workers.conversation.memory import Memory
from flue_workers.conversation.transcript import Transcript
from flue_workers.engine.attempt.history_cache import CachedHistory, HistoryCache
from flue_workers.engine.monitoring.search_indexer import SearchIndexer
from flue_workers.engine.readers import Readers
from flue_workers.engine.stores import Stores
from flue_workers.errors import Refusal
from flue_workers.ledger import snapshots, stream
from flue_workers.ledger.instances import attachments, deletion, forks, imports
from flue_workers.ledger.instances.ownership import ANYONE
from flue_workers.ledger.submissions import retries
from flue_workers.settings import Settings
from tests.ledger.conftest import AGENT, HERE
from tests.ledger.test_transitions import finish, running
from tests.support import query

#: Two of these are the halves of one character.
PIECES = ["a ", "\ud83d", "\ude00", '"\0', " z"]
DONE = settlements.completed("")


@pytest.fixture
async def stores(ledger, database_url, redis_url):
    stores = Stores(Settings(database_url=database_url, redis_url=redis_url))
    yield stores
    await stores.close()


def turn(number, *, files=(), redo_of=None, earlier=()):
    submission, reply = f"sub_{number}", f"entry_{number}"
    stored = {"body": f"Question {number}", "files": [file.part() for file in files]}
    if redo_of is None:
        opening = input_batch(submission, stored)
    else:
        stored["redo"] = {"of": f"sub_{redo_of}", "mode": "edit"}
        opening = redoing.redo_batch(sum(earlier, Batch()), submission, stored)
    # A note that only holds the one that ends a turn must not be taken for it.
    lookalike = {"type": "step", "key": "k", "value": [closing.closed_note(DONE)]}
    return [
        opening + Batch([chunks.message_started(reply, submission)]),
        *(Batch([chunks.message_delta(reply, "reasoning", piece)]) for piece in PIECES[:2]),
        *(Batch([chunks.message_delta(reply, "text", piece)]) for piece in PIECES),
        Batch([chunks.message_delta(reply, "text", ".")], [lookalike]),
        Batch(
            [chunks.message_completed(reply), *closing.settlement_chunks(submission, DONE, submission)],
            [closing.closed_note(DONE)],
        ),
    ]


def conversation(count, redos):
    """Its last turn has not settled. `redos` says which turns replace which."""
    batches = []
    for number in range(count):
        batches += turn(number, redo_of=redos.get(number), earlier=batches)
    return [Batch(**loads(dumps(vars(each)))) for each in batches[:-1]]


async def stored(ledger, batches, files=()):
    history = imports.Imported(batches, list(files))
    instance = await ledger(imports.create, HERE, [True], history, ANYONE, max_children=1)
    return stream.Head(instance.uid, len(batches))


async def forked(ledger, name, message_id=None):
    request = forks.Fork(AGENT, HERE, HERE.sibling(name), message_id)
    return (await ledger(forks.fork, request, Settings())).uid


async def test_merged_text_reads_the_same_from_every_offset(ledger, stores, database_url):
    head, readers = await stored(ledger, batches := conversation(12, {})), Readers(stores)

    async def reads():
        offsets = range(BEGINNING, head.number + 1)
        return (
            [await readers.page(head, after) for after in offsets],
            [await readers.page(head._replace(number=last), 0) for last in range(20)],
            [await stores.read(stream.read_batches, head.uid, after, after + 2) for after in range(20)],
        )

    before = await reads()
    await asyncio.gather(*(SearchIndexer(stores).catch_up(None) for _ in range(3)))
    # The last turn has not ended, so its nine rows stay.
    assert query(database_url, "SELECT count(*) FROM flue_batches")[0][0] == 11 * 5 + 9
    assert await reads() == before
    assert await stores.read(stream.read_batches, head.uid) == batches


async def test_a_reader_that_knows_no_head_does_not_undo_the_shared_fold(ledger, stores):
    head, readers = await stored(ledger, conversation(60, {})), Readers(stores)
    assert (await readers.fold(head, lambda _: True)).after
    fold = await readers.fold(head._replace(number=BEGINNING), lambda _: False)
    assert (fold.after, fold.head) == (0, head.number)


async def test_a_page_is_folded_from_the_latest_turns_alone(ledger, stores):
    head = await stored(ledger, batches := conversation(260, {5: 3, 100: 90}))
    whole = Transcript(sum(batches, Batch()).chunks)

    async def read(limit=None, start_at=None, before=None):
        fold = await Readers(stores).fold_for_page(head, limit=limit, start_at=start_at, before=before)
        ours, theirs = (
            paging.older_page(head.uid, each, before, limit)
            if before
            else paging.snapshot(head.uid, head.number, each, limit=limit, start_at=start_at)
            for each in (fold.transcript, whole)
        )
        assert ours == theirs
        return ours, len(fold.transcript.messages)

    newest, folded = await read(limit=2)
    assert (folded, len(newest["settlements"])) == (50, 20)
    for limit in (49, 50, 400):
        page, _ = await read(limit=limit)
        settled = {each["submissionId"] for each in page["settlements"]}
        assert {each["submissionId"] for each in page["messages"]} - settled == {"sub_259"}
        await read(start_at=page["before"])
        await read(before=page["before"], limit=1)
    assert (await read(before=newest["before"]))[0]["before"] is None
    assert (await read(limit=1000))[0]["settlements"] == whole.settlements


async def test_a_fork_keeps_what_a_cut_of_the_whole_stream_would(ledger, stores):
    await stored(ledger, batches := conversation(7, {4: 2}))
    await SearchIndexer(stores).catch_up(None)
    whole = Transcript(sum(batches, Batch()).chunks)
    for at, message_id in enumerate([None, *(each["id"] for each in whole.messages)]):
        uid = await forked(ledger, f"fork-{at}", message_id)
        assert await ledger(stream.read_batches, uid) == forking.cut(batches, message_id)[0]
    for message_id in ("\0\ud800", "sub_1", *(each["id"] for each in whole.replaced)):
        with pytest.raises(Refusal, match="no input or reply"):
            await forked(ledger, "refused", message_id)


async def test_a_fork_has_the_files_of_its_own_turns(ledger):
    files = [Attachment("image/png", bytes([number])) for number in range(3)]
    await stored(ledger, [each for at, file in enumerate(files) for each in turn(at, files=[file])], files)
    uid = await forked(ledger, "fork", "entry_1")
    assert [await ledger(attachments.read, uid, file.id) for file in files] == [*files[:2], None]


async def remembered(ledger, uid):
    """What a worker that has not seen the conversation folds, and from how many rows."""
    cached, rows = CachedHistory(), (await ledger(stream.read_notes, {uid: 0}))[uid]
    cached.catch_up(rows)
    return said(cached.memory), cached.memory.filenames, len(rows)


def said(memory):
    return [fingerprints.of_message(message) for message in memory.history()]


async def test_a_snapshot_stands_for_the_notes_before_it(ledger):
    file = Attachment("image/png", b"pixels", "cat.png")
    batches = [each for number in range(4) for each in turn(number, files=[file])]
    uid, _ = await stored(ledger, batches, [file])
    memory, filenames, rows = await remembered(ledger, uid)
    # The second comes late, from a worker that was slow.
    for number in (20, 10):
        note = Memory(sum(batches[:number], Batch()).notes).snapshot()
        await ledger(snapshots.save, uid, number, dumps([note]))
    assert (rows, await remembered(ledger, uid)) == (12, (memory, filenames, 7))
    assert len((await ledger(stream.read_notes, {uid: 20}))[uid]) == 6
    assert await remembered(ledger, await forked(ledger, "late")) == (memory, filenames, 7)
    assert (await remembered(ledger, await forked(ledger, "early", "entry_1")))[2] == 3

    for target, first_note in (("sub_1", "input"), ("sub_2", "snapshot")):
        redo = {"body": "Again", "files": [], "redo": {"of": target, "mode": "edit"}}
        written, whole = await ledger(retries.stream_for_redo, uid, target), sum(batches, Batch())
        ours, theirs = (redoing.redo_batch(each, "sub_new", redo).notes for each in (written, whole))
        assert written.notes[0]["type"] == first_note
        assert said(Memory(written.notes + ours)) == said(Memory(whole.notes + theirs))

    await ledger(deletion.delete_at, HERE)
    await ledger(snapshots.save, uid, 30, dumps([note]))
    assert await ledger(stream.read_notes, {uid: 0}) == {}


@pytest.mark.parametrize("megabytes", [10, 40])
def test_large_files_push_no_history_out_of_the_cache(megabytes):
    cache, data = HistoryCache(), bytes(megabytes * 2**20)
    cache.keep("plain", CachedHistory(head=1))
    for number in range(5):
        file = Attachment("image/png", data)
        notes = sum(turn(0, files=[file]), Batch()).notes
        cached = CachedHistory(Memory(notes), head=1, files={file.id: data})
        cached.memory.attachments()[0].data = data
        cache.keep(str(number), cached)
    plain, oldest, newest = map(cache.take, ["plain", "0", "4"])
    assert (plain.head, oldest.head, oldest.files, oldest.memory.attachments()[0].data) == (1, 1, {}, b"")
    assert list(newest.files) == ([file.id] if megabytes == 10 else [])


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
async def test_the_source_replies_while_a_fork_is_under_way(ledger):
    head = await stored(ledger, turn(0))

    async def reply():
        await finish(ledger, await running(ledger), head.number + 1)

    def fork_slowly(tx):
        made = forks.fork(tx, forks.Fork(AGENT, HERE, HERE.sibling("fork"), None), Settings())
        await_(reply())
        return made.uid

    uid = await ledger(fork_slowly)
    assert await ledger(stream.heads, [head.uid, uid]) == [head.number + 1, head.number]
