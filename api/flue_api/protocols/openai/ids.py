"""Ids that lead back to a submission, so that any replica can take a client's next request."""

import re
from typing import NamedTuple, Self

from flue_api.protocols.lookup import admitted_at

_ID = re.compile(r"[a-z]+_(?P<submission>[0-9a-f]{27})_(?P<round>[0-9]{1,4})(?:_(?P<item>[0-9]{1,4}))?")


class RoundId(NamedTuple):
    submission_id: str
    number: int

    @classmethod
    def parse(cls, text: str) -> Self | None:
        """The round that a response or one of its items belongs to. None for an id from elsewhere."""
        match = _ID.fullmatch(text)
        return cls(f"sub_{match['submission']}", int(match["round"])) if match else None

    @property
    def created_at(self) -> int:
        return int(admitted_at(self.submission_id))

    def named(self, prefix: str, item: int | None = None) -> str:
        """The id of the response, or of its item at that position."""
        own = f"{prefix}{self.submission_id.removeprefix('sub_')}_{self.number}"
        return own if item is None else f"{own}_{item}"
