"""Batches that hold nothing but a piece of text can share one stored row.

The row has the last batch's number, and keeps the pieces apart. So each batch is read back exactly as it
was written, and every offset, position and sequence number that was handed out keeps its meaning.
"""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from flue_workers.conversation.encoding import Json, dumps, loads

#: A reader that resumes inside a row has to read all of it.
_MOST_BATCHES = 1000


class Merged(NamedTuple):
    first: int
    last: int
    #: What the row stores in place of a list of chunks: the delta chunk, with a list as its `delta`.
    chunks: str


def merged(batches: Iterable[tuple[int, list[Json]]]) -> Iterator[Merged]:
    """The runs of consecutive deltas to one text, among numbered batches that have no notes."""
    deltas = [
        (number, chunks[0])
        for number, chunks in batches
        if len(chunks) == 1 and chunks[0]["type"] == "message-delta"
    ]

    def run_of(item: tuple[int, tuple[int, Json]]) -> tuple[int, int, Json]:
        at, (number, chunk) = item
        return number - at, number // _MOST_BATCHES, chunk | {"delta": None}

    for (_, _, shared), items in groupby(enumerate(deltas), run_of):
        numbers, run = zip(*(delta for _, delta in items), strict=True)
        if len(run) > 1:
            yield Merged(numbers[0], numbers[-1], dumps(shared | {"delta": [each["delta"] for each in run]}))


def split(number: int, stored: str | None) -> list[tuple[int, list[Json]]]:
    """The number and chunks of each batch in a row, merged or not."""
    if isinstance(chunks := loads(stored or "[]"), list):
        return [(number, chunks)]
    pieces = chunks["delta"]
    return [(at, [chunks | {"delta": piece}]) for at, piece in enumerate(pieces, number - len(pieces) + 1)]
