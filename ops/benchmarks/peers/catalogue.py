"""How each peer is started, and which stores it needs."""

from dataclasses import dataclass
from pathlib import Path

from tests.support import ROOT

_SOURCE = Path(__file__).parent
_TOOLS = ROOT / ".tools"


@dataclass
class Peer:
    """Its command finds PORT, MODEL_URL, DATABASE_URL and REDIS_URL in the environment."""

    title: str
    command: list[Path | str]
    env: dict[str, str]
    uses_postgres: bool = False
    uses_redis: bool = False


PEERS = {
    "flue": Peer("Flue", [_TOOLS / "node/bin/node", _TOOLS / "peers/flue/serve.mjs"], {"DB_FILE": "flue.db"}),
    "dbos": Peer(
        "DBOS",
        [_TOOLS / "peers/dbos/bin/python", "-m", "ops.benchmarks.peers.dbos.server"],
        {"PYDANTIC_AI_NO_BANNER": "1"},
        uses_postgres=True,
    ),
    "langgraph": Peer(
        "LangGraph on Aegra",
        [_TOOLS / "peers/langgraph/bin/python", "-m", "uvicorn", "aegra_api.main:app", "--log-level=warning"],
        {
            "AEGRA_CONFIG": str(_SOURCE / "langgraph/aegra.json"),
            "HOST": "127.0.0.1",
            "ENV_MODE": "PRODUCTION",
            "LOG_LEVEL": "WARNING",
            "CRON_ENABLED": "false",
            # Without this, a crash loses the runs in flight.
            "REDIS_BROKER_ENABLED": "true",
            # The defaults, 30 runs at once and 250 connections (a reader takes one), would cap the load.
            "N_JOBS_PER_WORKER": "400",
            "REDIS_MAX_CONNECTIONS": "4000",
            "LANGSMITH_TRACING": "false",
            "LANGSMITH_TRACING_V2": "false",
            "LANGCHAIN_TRACING_V2": "false",
            "OTEL_TARGETS": "",
        },
        uses_postgres=True,
        uses_redis=True,
    ),
}
