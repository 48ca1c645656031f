"""What a submission has spent."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

from flue_workers.conversation.encoding import Json, present


@dataclass(frozen=True)
class Usage:
    requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    #: US dollars, for the requests whose model has a known price.
    cost: float = 0.0
    unpriced_requests: int = 0
    #: Requests whose tokens the provider did not report.
    estimated_requests: int = 0

    @classmethod
    def of_estimate(cls, input_tokens: int, output_tokens: int, cost: float | None) -> Self:
        return cls(1, input_tokens, output_tokens, cost or 0.0, int(cost is None), 1)

    @classmethod
    def of_notes(cls, notes: Iterable[Json]) -> "Usage":
        tally = Tally()
        for note in notes:
            if note["type"] == "usage":
                tally.add(note)
        return tally.total

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.requests + other.requests,
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cost + other.cost,
            self.unpriced_requests + other.unpriced_requests,
            self.estimated_requests + other.estimated_requests,
        )

    def note(self, model: str) -> Json:
        estimated = {"estimated": True} if self.estimated_requests else {}
        return {"type": "usage", "model": model, "usage": vars(self), **estimated}

    def report(self) -> Json:
        """The wire form. `cost` is left out unless every request had a price, so that none reads as free."""
        return present(
            requests=self.requests,
            inputTokens=self.input_tokens,
            outputTokens=self.output_tokens,
            totalTokens=self.tokens,
            cost=None if self.unpriced_requests else self.cost,
            pricedCost=self.cost,
            unpricedRequests=self.unpriced_requests,
            estimatedRequests=self.estimated_requests or None,
        )


@dataclass
class Tally:
    """Adds up `usage` notes.

    Some providers state a price only as a response ends, so a request that was cut off has none.
    It is charged at the rate of the submission's finished requests, once there are any.
    """

    #: The requests of agents that a tool or a workflow ran.
    nested_requests: int = 0
    _counted: Usage = Usage()
    _cut_off: Usage = Usage()

    def add(self, note: Json) -> None:
        usage = Usage(**note["usage"])
        if note.get("nested"):
            self.nested_requests += usage.requests
        if note.get("cutOff") and usage.unpriced_requests:
            self._cut_off += usage
        else:
            self._counted += usage

    @property
    def total(self) -> Usage:
        counted, cut_off = self._counted, self._cut_off
        if counted.unpriced_requests or not counted.tokens:
            return counted + cut_off
        return counted + replace(
            cut_off, cost=cut_off.tokens * counted.cost / counted.tokens, unpriced_requests=0
        )
