"""Task messages, as Celery's own Redis transport reads them back."""

import asyncio

import pytest
from kombu import Connection

from flue_workers.coordination.link import RedisLink
from flue_workers.coordination.tasks import ATTEMPT, DRIVE, DRIVE_QUEUE, Tasks
from flue_workers.pool.broker import broker_configuration, plain_queue


@pytest.fixture
async def tasks(redis_url, monkeypatch):
    # These are meant for the user's own Celery app.
    monkeypatch.setenv("CELERY_BROKER_URL", "nonsense://")
    monkeypatch.setenv("CELERY_RESULT_BACKEND", "nonsense://")
    link = RedisLink(redis_url, "flue:")
    yield Tasks(link)
    await link.close()


def received(redis_url, queue):
    options = broker_configuration(redis_url, "flue:")["broker_transport_options"]
    with Connection(redis_url, transport_options=options) as connection:
        return list(iter(lambda: plain_queue(queue)(connection.default_channel).get(no_ack=True), None))


async def test_celery_reads_what_was_sent_in_order(tasks, redis_url):
    for number in range(3):
        tasks.send(ATTEMPT, f"task-{number}", "somewhere", {"name": "Zoë", "fence": number}, (5, 6))
    await tasks.flush()

    messages = received(redis_url, "somewhere")
    assert [each.headers["id"] for each in messages] == ["task-0", "task-1", "task-2"]
    assert (messages[2].headers["task"], messages[2].headers["timelimit"]) == (ATTEMPT, [6, 5])
    assert messages[2].decode()[1] == {"name": "Zoë", "fence": 2}


async def test_requests_for_a_drive_coalesce(tasks, redis_url):
    for _ in range(20):
        tasks.ensure_drive()
        await asyncio.sleep(0)
    await tasks.flush()
    assert [each.headers["task"] for each in received(redis_url, DRIVE_QUEUE)] == [DRIVE]

    assert await tasks.begin_drive() and not await tasks.drive_again()
    assert await tasks.begin_drive()
    tasks.ensure_drive()
    await tasks.flush()
    assert await tasks.drive_again() and not received(redis_url, DRIVE_QUEUE)


async def test_messages_are_dropped_while_redis_is_away(tasks, redis_server):
    redis_server.kill()
    tasks.send(ATTEMPT, "lost", "somewhere", {})
    tasks.ensure_drive()
    await tasks.flush()

    redis_server.start()
    tasks.send(ATTEMPT, "kept", "somewhere", {})
    await tasks.flush()
    assert [each.headers["id"] for each in received(redis_server.url, "somewhere")] == ["kept"]
