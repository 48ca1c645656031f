"""Parses JSON from clients, within limits that keep the time and memory for it small."""

import json
import math
from typing import Any

from flue_workers.errors import Refusal, invalid_request

_SLICE = 64 * 1024


class ValueCounter:
    """Counts a JSON document's values as it arrives, without building them.

    A limit on bytes is not enough: parsed, `[],` takes twenty times its three bytes.
    """

    def __init__(self, max_values: int) -> None:
        self._max_values = max_values
        self._count = 0
        self._in_string = False
        self._open_escape = b""
        self._is_utf8 = True

    def feed(self, data: bytes) -> None:
        """Raises `Refusal` as soon as there are too many."""
        for start in range(0, len(data), _SLICE):
            syntax = self._outside_strings(data[start : start + _SLICE])
            # A value follows each comma, and each opening bracket that is not closed at once.
            self._count += sum(map(syntax.count, (b",", b"[", b"{"))) - sum(map(syntax.count, (b"[]", b"{}")))
            if self._count > self._max_values:
                raise Refusal(413, "payload_too_large", f"JSON may hold at most {self._max_values} values.")

    def _outside_strings(self, data: bytes) -> bytes:
        # In UTF-16, any character may hold a quote's byte, so its strings are counted too.
        self._is_utf8 &= b"\0" not in data
        if not self._is_utf8:
            return data
        data = (self._open_escape + data).replace(b"\\\\", b"").replace(b'\\"', b"")
        self._open_escape = b"\\" if data.endswith(b"\\") else b""
        runs = data.split(b'"')
        outside = b'"'.join(runs[self._in_string :: 2])
        self._in_string ^= len(runs) % 2 == 0
        return outside


def parse_json(raw: str | bytes, max_depth: int) -> Any:
    too_deep = f"JSON may nest at most {max_depth} levels deep."
    try:
        value = json.loads(raw, parse_float=_finite, parse_constant=_finite)
    except RecursionError:
        raise invalid_request(too_deep) from None
    except ValueError as error:
        raise Refusal(400, "invalid_json", "The body is not valid JSON.", str(error)[:200]) from None
    level = [value]
    for _ in range(max_depth + 1):
        containers = [each for each in level if isinstance(each, list | dict)]
        if not containers:
            return value
        level = [item for each in containers for item in (each.values() if isinstance(each, dict) else each)]
    raise invalid_request(too_deep)


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text[:20]} is not a finite number")
    return number
