"""One submission as its client sees it, and whether it came out right."""

import math
import time
from dataclasses import dataclass, field
from typing import Any, Literal

from tests.support import words

Json = dict[str, Any]
#: `lost` was admitted but not seen to settle in time. `wrong` settled with another outcome or text.
Verdict = Literal["ok", "wrong", "lost", "refused"]


@dataclass
class Turn:
    """Times are seconds since the POST was sent."""

    tokens: int
    began: float = field(default_factory=time.perf_counter)
    submission_id: str = ""
    offset: str = ""
    admitted: float = math.nan
    settled: float = math.nan
    arrivals: list[float] = field(default_factory=list)
    outcome: str = ""
    error: str = ""
    _texts: dict[str, str] = field(default_factory=dict)
    _position: tuple[int, int] = (-1, -1)

    @property
    def elapsed(self) -> float:
        return time.perf_counter() - self.began

    @property
    def words(self) -> list[str]:
        return "".join(self._texts.values()).split()

    @property
    def verdict(self) -> Verdict:
        if not self.outcome:
            return "lost" if self.submission_id else "refused"
        return "ok" if self.outcome == "completed" and self.words == words(self.tokens).split() else "wrong"

    def apply(self, chunk: Json) -> None:
        if "position" in chunk:
            position = (chunk["position"]["batch"], chunk["position"]["index"])
            if position <= self._position:  # The protocol allows repeats after a reconnect.
                return
            self._position = position
        match chunk["type"]:
            case "message-started" if chunk.get("submissionId", self.submission_id) == self.submission_id:
                self._texts.setdefault(chunk["messageId"], "")
            case "message-delta" if chunk["kind"] == "text" and chunk["messageId"] in self._texts:
                self._texts[chunk["messageId"]] += chunk["delta"]
                self.arrivals.append(self.elapsed)
            case "submission-settled":
                self._settle([chunk])
            case "conversation-reset":
                self.reset(chunk["snapshot"])

    def reset(self, snapshot: Json) -> None:
        self._texts = {
            message["id"]: "".join(part["text"] for part in message["parts"] if part["type"] == "text")
            for message in snapshot["messages"]
            if message["role"] == "assistant" and message.get("submissionId") == self.submission_id
        }
        if self.words:
            self.arrivals.append(self.elapsed)
        self._settle(snapshot["settlements"])

    def _settle(self, settlements: list[Json]) -> None:
        for settlement in settlements:
            if settlement["submissionId"] == self.submission_id:
                self.outcome, self.settled = settlement["outcome"], self.elapsed
                self.error = str(settlement.get("error", ""))
