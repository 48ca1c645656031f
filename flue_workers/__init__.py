"""Durable AI agent conversations on a Celery worker pool.

Importing this package loads no database, broker or web framework.
"""

from flue_workers.access import Caller, Principal
from flue_workers.app import App
from flue_workers.definition import AgentDefinition
from flue_workers.errors import InstanceDeleted, Refusal, RpcError, SubmissionFailed, Superseded
from flue_workers.handlers import Answer, ApprovalRequest, GateRequest, RpcStream, Socket
from flue_workers.instance import Child, File, Instance, Schedule, current
from flue_workers.jwt_login import JwtLogin

__all__ = [
    "AgentDefinition",
    "Answer",
    "App",
    "ApprovalRequest",
    "Caller",
    "Child",
    "File",
    "GateRequest",
    "Instance",
    "InstanceDeleted",
    "JwtLogin",
    "Principal",
    "Refusal",
    "RpcError",
    "RpcStream",
    "Schedule",
    "Socket",
    "SubmissionFailed",
    "Superseded",
    "current",
]
