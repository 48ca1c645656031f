"""Opaque ids."""

import secrets
import time


def new_id(prefix: str) -> str:
    """A unique id. The time comes first only so that index inserts stay close together."""
    return f"{prefix}_{time.time_ns() // 1_000_000:011x}{secrets.token_hex(8)}"
