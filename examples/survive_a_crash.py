"""Stream a reply, kill the worker that is writing it, and watch another worker finish it.

    python examples/survive_a_crash.py

It needs redis-server (or valkey-server) on PATH, and no key or network. It leaves nothing behind.
"""

import asyncio
import os
import re
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from pydantic_ai import Agent, ModelMessage, ModelResponse
from pydantic_ai.models.function import AgentInfo, FunctionModel

from flue_workers import App
from flue_workers.client import Client, Conversation
from flue_workers.client.chunks import Delta

STORY = (
    "The keeper climbed the tower, lit the lamp and began to count the ships. "
    "When the storm took him off his feet, another keeper picked up the log, "
    "read the last line and counted on from there."
)
KILL_AFTER = "ships."
STARTUP_SECONDS = 90


async def tell(messages: list[ModelMessage], _: AgentInfo) -> AsyncIterator[str]:
    """An offline model. Like a real one, it knows only what its history says that it has told."""
    told = "".join(message.text or "" for message in messages if isinstance(message, ModelResponse))
    for word in STORY.split()[len(told.split()) :]:
        yield f"{word} "
        # It draws breath here, for long enough that the kill always lands in mid-reply.
        await asyncio.sleep(60 if word == KILL_AFTER and not told else 0.08)


app = App()
app.agent("storyteller", Agent(FunctionModel(stream_function=tell)))


class Worker(NamedTuple):
    name: str
    process: subprocess.Popen[bytes]


class Stack:
    """Redis, an API and workers, each a process of its own, with SQLite as the ledger."""

    def __init__(self, folder: Path, cleanup: ExitStack) -> None:
        self._folder, self._cleanup = folder, cleanup
        self.token = secrets.token_urlsafe()
        self._env = {name: value for name, value in os.environ.items() if not name.startswith("FLUE_")} | {
            "FLUE_DATABASE_URL": f"sqlite:///{folder}/ledger.db",
            "FLUE_REDIS_URL": f"unix://{folder}/redis",
            "FLUE_TOKEN": self.token,
            "PYTHONDONTWRITEBYTECODE": "1",
        }

    def redis(self) -> None:
        tools = Path(__file__).resolve().parents[1] / ".tools/bin"  # Where ./ops/dev may have put it.
        path = os.pathsep.join([*os.get_exec_path(), str(tools)])
        if not (
            program := shutil.which("redis-server", path=path) or shutil.which("valkey-server", path=path)
        ):
            sys.exit("This needs redis-server or valkey-server on PATH.")
        self._start("redis", program, "--port", "0", "--unixsocket", "redis", "--save", "")

    def flue(self, name: str, command: str, *options: str) -> subprocess.Popen[bytes]:
        program = Path(sys.executable).with_name("flue-workers")
        return self._start(name, str(program), command, str(Path(__file__).resolve()), *options)

    def name_in_ledger(self, name: str, process: subprocess.Popen[bytes]) -> str:
        """Waits until the worker is ready."""
        give_up_at, log = time.monotonic() + STARTUP_SECONDS, self._folder / f"{name}.log"
        while not (ready := re.search(r"Worker (\S+) is ready", log.read_text())):
            if process.poll() is not None or time.monotonic() > give_up_at:
                sys.exit(f"Worker {name} did not start:\n{log.read_text()}")
            time.sleep(0.05)
        return ready[1]

    def _start(self, name: str, *command: str) -> subprocess.Popen[bytes]:
        with (self._folder / f"{name}.log").open("wb") as log:
            process = subprocess.Popen(
                command, cwd=self._folder, env=self._env, stdout=log, stderr=log, start_new_session=True
            )
        self._cleanup.callback(kill, process)
        return process


def kill(process: subprocess.Popen[bytes]) -> None:
    """SIGKILL the process and its children, as a power cut would."""
    if process.returncode is None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@contextmanager
def two_workers() -> Iterator[tuple[Conversation, dict[str | None, Worker]]]:
    """A conversation, and the workers that serve it by their names in the ledger."""
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="flue-")))
        stack, port = Stack(folder, cleanup), free_port()
        stack.redis()
        stack.flue("api", "api", "--port", str(port))
        workers = [Worker(name, stack.flue(name, "worker", "--processes", "1")) for name in ("A", "B")]
        client = cleanup.enter_context(Client(f"http://127.0.0.1:{port}", token=stack.token))
        chat = client.conversation("storyteller", "lighthouse")
        yield chat, {stack.name_in_ledger(*worker): worker for worker in workers}


def main() -> None:
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    print("Starting Redis, an API and two workers...", flush=True)
    with two_workers() as (chat, workers):
        receipt = chat.send("Tell me a story.")
        text, writer, killed_at = "", None, None
        for chunk in chat.stream(receipt, timeout=120):
            if not isinstance(chunk, Delta):
                continue
            if writer is None:
                writer = workers[chat.submission(receipt).attempts[-1].worker]
                later = f", {time.monotonic() - killed_at:.1f} s later" if killed_at else ""
                print(f"\n[worker {writer.name}{later}] ", end="")
            print(chunk.delta, end="", flush=True)
            text += chunk.delta
            if KILL_AFTER in text and killed_at is None:
                kill(writer.process)
                print(f"\n\n*** kill -9 worker {writer.name} ***", flush=True)
                writer, killed_at = None, time.monotonic()
        submission = chat.submission(receipt)
    if submission.outcome != "completed" or text.split() != STORY.split():
        sys.exit(f"\n\nThe reply is {submission.outcome}, and its text is not the story.")
    print(f"\n\nCompleted on attempt {len(submission.attempts)}, with no word lost or repeated.")


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
