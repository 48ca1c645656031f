"""The tests' scripted model behind a bare asyncio server: `python -m ops.benchmarks.model PORT`.

The model shares the machine with the system that is measured, so it does without the tests' web framework.
It follows the directives for words, pauses and tools. `GET /calls?tag=T` gives that tag's counts.
"""

import asyncio
import json
import re
import sys
from collections import Counter, defaultdict
from contextlib import closing, suppress
from typing import Any
from urllib.parse import parse_qs, urlsplit

import uvloop

from tests.support.replies import Raw, Words, scripted_reply
from tests.support.script import Script

_counts: defaultdict[str, Counter[str]] = defaultdict(lambda: Counter(requests=0, open=0, words_sent=0))


async def _serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with closing(writer), suppress(asyncio.IncompleteReadError, ConnectionError):
        while True:
            head = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1")
            if length := re.search(r"(?im)^content-length: *(\d+)", head):
                await _complete(json.loads(await reader.readexactly(int(length[1]))), writer)
            else:
                tag = parse_qs(urlsplit(head.split()[1]).query).get("tag", [""])[0]
                await _send(Raw.json(_counts[tag]), writer, Counter())


async def _complete(request: dict[str, Any], writer: asyncio.StreamWriter) -> None:
    script = Script.find(request["messages"])
    counts = _counts[script.get("tag")]
    counts.update(requests=1, open=1)
    try:
        await _send(scripted_reply(script, counts["requests"], request.get("stream")), writer, counts)
    finally:
        counts["open"] -= 1


async def _send(reply: Raw, writer: asyncio.StreamWriter, counts: Counter[str]) -> None:
    def write(data: bytes) -> None:
        if writer.is_closing():
            raise ConnectionResetError
        writer.write(data)

    head = f"HTTP/1.1 {reply.status} Scripted\r\nContent-Type: {reply.content_type}\r\n"
    write(f"{head}Transfer-Encoding: chunked\r\n\r\n".encode())
    for step in reply.steps:
        if isinstance(step, int | float):
            if step:
                await asyncio.sleep(step)
        else:
            data = (step.text if isinstance(step, Words) else step).encode()
            write(b"%x\r\n%s\r\n" % (len(data), data))
            counts["words_sent"] += step.count if isinstance(step, Words) else 0
    write(b"0\r\n\r\n")


async def _main(port: int) -> None:
    async with await asyncio.start_server(_serve, "127.0.0.1", port, backlog=4096) as server:
        await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(_main(int(sys.argv[1])))
