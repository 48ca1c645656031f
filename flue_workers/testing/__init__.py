"""Test your own agent: play a scenario, call one tool, or crash it at every durable point.

It runs the real engine on a SQLite ledger in the test's process, so it needs no Redis or PostgreSQL.
"""

from flue_workers.testing.crashing import async_crash_test, crash_test
from flue_workers.testing.effects import Effect, side_effect
from flue_workers.testing.playing import async_run_scenario, run_scenario
from flue_workers.testing.report import CrashTestFailed, Report, Run
from flue_workers.testing.scenario import Approve, Deny, Event, Say, Start, Supply, Wait
from flue_workers.testing.scripting import Call, script
from flue_workers.testing.tool_calls import ToolCall, tool_call

__all__ = [
    "Approve",
    "Call",
    "CrashTestFailed",
    "Deny",
    "Effect",
    "Event",
    "Report",
    "Run",
    "Say",
    "Start",
    "Supply",
    "ToolCall",
    "Wait",
    "async_crash_test",
    "async_run_scenario",
    "crash_test",
    "run_scenario",
    "script",
    "side_effect",
    "tool_call",
]
