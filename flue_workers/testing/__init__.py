"""Crash your own agent at every durable point, and find the side effects that happen twice.

It runs the real engine on a SQLite ledger in the test's process, so it needs no Redis or PostgreSQL.
"""

from flue_workers.testing.crashing import async_crash_test, crash_test
from flue_workers.testing.effects import Effect, side_effect
from flue_workers.testing.report import CrashTestFailed, Report, Run
from flue_workers.testing.scenario import Approve, Deny, Supply, Wait
from flue_workers.testing.scripting import Call, script

__all__ = [
    "Approve",
    "Call",
    "CrashTestFailed",
    "Deny",
    "Effect",
    "Report",
    "Run",
    "Supply",
    "Wait",
    "async_crash_test",
    "crash_test",
    "script",
    "side_effect",
]
