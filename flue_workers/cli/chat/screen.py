"""Draw a conversation. All text passes through `_write`, so none of it acts as markup or an escape."""

import json
import math

from rich.console import Console

from flue_workers.cli.terminal import printable
from flue_workers.client import Chunk, Delay, Message, chunks

PREVIEW = 200
SHOWN_OTHERWISE = ("approvals", "delay", "partial-output")


class Screen:
    def __init__(self) -> None:
        self._console = Console(highlight=False)
        self._open_line: str | None = None  # The kind of text that the cursor is in the middle of.

    def show(self, chunk: Chunk) -> None:
        match chunk:
            case chunks.Delta(kind=kind, delta=delta):
                if self._open_line != kind:
                    self.end_line()
                self._write(delta, "dim italic" if kind == "reasoning" else None)
                self._open_line = kind
            case chunks.ToolInput():
                self.note(f"> {chunk.tool_name} {_preview(chunk.input)}", "cyan")
            case chunks.ToolOutput():
                self.note(f"< {_preview(chunk.output)}", "cyan")
            case chunks.ToolError():
                self.note(f"! {chunk.error_text[:PREVIEW]}", "red")
            case chunks.DataPart(delay=Delay(message=message, seconds=seconds)):
                self.note(f"[waiting] {message} Trying again in {math.ceil(seconds)} s.", "yellow")
            case chunks.DataPart() if chunk.name not in SHOWN_OTHERWISE:
                self.note(f"{chunk.name}: {_preview(chunk.data)}")
            case chunks.Settled(outcome="aborted"):
                self.note("[aborted]", "yellow")
            case chunks.Settled(outcome="failed"):
                self.note(f"[failed] {chunk.error.message if chunk.error else ''}", "red")
            case chunks.Settled() | chunks.MessageAppended(message=Message(role="user")):
                self.end_line()

    def recall(self, message: Message) -> None:
        if message.display == "visible" and message.text:
            self.note(f"you> {message.text}" if message.role == "user" else message.text)

    def note(self, text: str, style: str = "dim") -> None:
        self.end_line()
        self._write(text + "\n", style)

    def ask(self, prompt: str) -> str:
        self.end_line()
        return input(prompt).strip()

    def end_line(self) -> None:
        if self._open_line:
            self._write("\n", None)
            self._open_line = None

    def _write(self, text: str, style: str | None) -> None:
        self._console.out(printable(text), style=style, end="")


def _preview(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= PREVIEW else text[:PREVIEW] + "..."
