"""Test your own agent: play a scenario, call one tool, crash it at every durable point, or replay an export.

It runs the real engine on a SQLite ledger in the test's process, so it needs no Redis or PostgreSQL.
"""

from flue_workers.testing.crashing import async_crash_test, crash_test
from flue_workers.testing.effects import Effect, side_effect
from flue_workers.testing.playing import async_run_scenario, run_scenario
from flue_workers.testing.replays.replaying import BadExport, ReplayDiffers, async_replay, replay
from flue_workers.testing.report import CrashTestFailed, Report, Run
from flue_workers.testing.scenario import Approve, Deny, Event, Say, Start, Supply, Wait
from flue_workers.testing.scripting import Call, script
from flue_workers.testing.tool_calls import ToolCall, tool_call

__all__ = [
    "Approve",
    "BadExport",
    "Call",
    "CrashTestFailed",
    "Deny",
    "Effect",
    "Event",
    "ReplayDiffers",
    "Report",
    "Run",
    "Say",
    "Start",
    "Supply",
    "ToolCall",
    "Wait",
    "async_crash_test",
    "async_replay",
    "async_run_scenario",
    "crash_test",
    "replay",
    "run_scenario",
    "script",
    "side_effect",
    "tool_call",
]
