"""Durable AI agent conversations on a Celery worker pool.

Importing this package loads no database, broker or web framework.
"""

from flue_workers.access import Caller, Principal
from flue_workers.app import App
from flue_workers.definition import AgentDefinition
from flue_workers.errors import InstanceDeleted, Refusal, RpcError, Superseded
from flue_workers.handlers import GateRequest, RpcStream, Socket
from flue_workers.instance import Child, Instance, Schedule, current

__all__ = [
    "AgentDefinition",
    "App",
    "Caller",
    "Child",
    "GateRequest",
    "Instance",
    "InstanceDeleted",
    "Principal",
    "Refusal",
    "RpcError",
    "RpcStream",
    "Schedule",
    "Socket",
    "Superseded",
    "current",
]
