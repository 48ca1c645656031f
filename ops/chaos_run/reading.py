"""What the checker and the summary read out of a story's chunks."""

from dataclasses import dataclass, field
from datetime import datetime

from ops.chaos_run.evidence import Story
from ops.chaos_run.fold import Json


@dataclass
class Turn:
    """An input, and the words that followed it before the next."""

    submission: str
    body: str
    words: list[str] = field(default_factory=list)

    def expected(self) -> list[str]:
        count = next(int(word[7:]) for word in self.body.split() if word.startswith("tokens="))
        return [f"w{number}" for number in range(count)]


def settlements(story: Story) -> list[Json]:
    return [chunk for chunk in story.chunks if chunk["type"] == "submission-settled"]


def settled_at(settlement: Json) -> float:
    return datetime.fromisoformat(settlement["timestamp"]).timestamp()


def error_type(settlement: Json) -> str | None:
    kind: str | None = settlement.get("error", {}).get("type")
    return kind


def turns(story: Story) -> list[Turn]:
    found: list[Turn] = []
    for chunk in story.chunks:
        if chunk["type"] == "message-appended" and (message := chunk["message"])["role"] == "user":
            found.append(Turn(message["submissionId"], message["parts"][0]["text"]))
        elif chunk["type"] == "message-delta" and found:
            found[-1].words += chunk["delta"].split()
    return found


def calls(story: Story) -> list[tuple[Json, list[Json]]]:
    """Each `tool-input`, with every result shown for it."""
    found: list[tuple[Json, list[Json]]] = []
    results: dict[str, list[Json]] = {}
    for chunk in story.chunks:
        if chunk["type"] == "tool-input":
            results[chunk["toolCallId"]] = []
            found.append((chunk, results[chunk["toolCallId"]]))
        elif chunk["type"] in ("tool-output", "tool-output-error"):
            results.get(chunk["toolCallId"], []).append(chunk)
    return found


def first_seen(story: Story, chunk: Json) -> float:
    """When a reader was shown it, and so a time by which it was committed."""
    return next((seen.at for seen in story.seen if seen.chunk == chunk), float("inf"))
