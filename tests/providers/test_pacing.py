"""Holding a provider's stream back loses nothing."""

import asyncio

import httpx2
import pytest

from flue_workers.engine.providers.pacing import Pacer
from tests.providers.test_merging import chat, events


class ManualPacer(Pacer):
    """Ticks only when the test says so."""

    def __init__(self):
        super().__init__()
        self.open_streams, self.held = 1, []

    def at_next_tick(self, release):
        self.held.append(release)

    def tick(self):
        self.held.pop()()


class Provider:
    """Answers each request with an event stream that the test writes."""

    async def serve(self, reader, writer):
        self.writer = writer
        while await reader.read(4096):
            writer.write(
                b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
            )

    def send(self, *pieces):
        for piece in pieces:
            self.writer.write(b"%x\r\n%s\r\n" % (len(piece), piece.encode()))


@pytest.fixture
async def paced():
    provider, pacer = Provider(), ManualPacer()
    server = await asyncio.start_server(provider.serve, "127.0.0.1")
    url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    async with (
        httpx2.AsyncClient(trust_env=False) as client,
        client.stream("GET", url) as response,
    ):
        pacer.pace(response)
        pieces = response.aiter_raw()
        provider.send(chat("a"))
        assert await anext(pieces) == chat("a").encode()
        yield provider, pacer, pieces
    provider.writer.close()
    server.close()


def text_of(data):
    return "".join(body["choices"][0]["delta"]["content"] for _, body in events(data.decode()))


async def test_text_that_arrives_between_ticks_comes_as_one_event(paced):
    provider, pacer, pieces = paced
    provider.send("".join(map(chat, "bcd")))
    pacer.tick()
    assert events((await anext(pieces)).decode()) == events(chat("bcd"))


async def test_after_a_silence_a_token_does_not_wait(paced):
    provider, pacer, pieces = paced
    pacer.tick()
    provider.send(chat("b"))
    assert text_of(await anext(pieces)) == "b"


async def test_the_end_of_a_stream_does_not_wait_for_a_tick(paced):
    provider, _, pieces = paced
    provider.send(chat("b"), "")
    assert text_of(b"".join([piece async for piece in pieces])) == "b"


async def test_a_long_answer_ends_without_a_tick(paced):
    provider, _, pieces = paced
    provider.send(*[chat("b" * 100)] * 5000)
    provider.writer.transport.close()
    received = b""
    with pytest.raises(httpx2.TransportError):
        async for piece in pieces:
            received += piece
    assert text_of(received) == "b" * 500_000
