import asyncio
import json
import logging

import pytest

from flue_workers import logs
from flue_workers.settings import Settings

FORGERY = "hi\n12:00:00 ERROR   flue: forged\r\x1b[2J\u2028\ud800"

logger = logging.getLogger("example")


@pytest.fixture
def configure(monkeypatch, capsys):
    """Return a function that reads the lines logged so far."""
    root, level = logging.getLogger(), logging.getLogger().level

    def configure(**settings):
        monkeypatch.setattr(root, "handlers", [])
        logs.configure(Settings(**settings))
        return lambda: capsys.readouterr().err.splitlines()

    yield configure
    logging.captureWarnings(False)
    root.setLevel(level)


async def test_each_task_logs_its_own_context_as_json(configure):
    lines = configure()

    async def attempt(number):
        with logs.context(attempt=number):
            await asyncio.sleep(0)
            logger.info("working")

    with logs.context(submission="sub_1"):
        await asyncio.gather(attempt(1), attempt(2))
    logger.info("idle")
    logging.getLogger("httpx2").info("HTTP Request: POST")
    seen = [(line.get("submission"), line.get("attempt")) for line in map(json.loads, lines())]
    assert seen == [("sub_1", 1), ("sub_1", 2), (None, None)]


def test_text_cannot_forge_a_json_line(configure):
    lines = configure(log_format="json")
    logger.error("%s", FORGERY, exc_info=ValueError(FORGERY))
    (line,) = lines()
    assert json.loads(line)["message"] == FORGERY


def test_text_cannot_forge_a_text_line(configure):
    lines = configure(log_format="text")
    with logs.context(conversation=FORGERY):
        logger.error("%s", FORGERY, exc_info=ValueError(FORGERY))
    first, *rest = lines()
    assert first.endswith("ERROR   example: hi conversation=hi")
    assert rest
    assert all(line.startswith("    | ") and line.isprintable() for line in rest)
