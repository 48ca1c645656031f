"""The chaos run's app, with the safeguard that $WITHOUT names taken out of the product."""

import os

from flue_workers.engine.attempt.stream_writer import StreamWriter
from flue_workers.ledger.submissions import fence, recovery
from ops.chaos_run.app import app

__all__ = ["app"]


def without_the_fence_check():
    hold = fence.hold
    fence.hold = lambda tx, authority: hold(tx, getattr(authority, "instance", authority))


def without_resending():
    recovery.resend = lambda *_, **__: 0


def without_recording_tool_calls():
    note = StreamWriter.note

    def note_starts_only_in_memory(writer, record):
        if record["type"] == "started":
            writer.memory.extend([record])
        else:
            note(writer, record)

    StreamWriter.note = note_starts_only_in_memory


if safeguard := os.environ["WITHOUT"]:
    globals()[f"without_{safeguard}"]()
