"""MCP's tasks extension, which the server package leaves to its users. A task is a submission."""

from collections.abc import Callable
from typing import Any, Literal

import mcp_types as types
from mcp import MCPError, Method
from mcp.server import ServerRequestContext

from flue_api.protocols.lookup import admitted_at
from flue_api.protocols.mcp.work import KEEP_FOR, Work, approval_forms, takes_forms
from flue_workers.conversation.encoding import Json, timestamp
from flue_workers.ledger.submissions import settling

EXTENSION = "io.modelcontextprotocol/tasks"


class TaskParams(types.RequestParams):
    task_id: str


class UpdateParams(TaskParams):
    #: Unchecked, since one whose key is not open must be ignored whatever it holds.
    input_responses: dict[str, Any]


class Task(types.Result):
    result_type: Literal["task", "complete"] = "complete"
    task_id: str
    status: Literal["working", "input_required", "completed", "cancelled"] = "working"
    status_message: str | None = None
    created_at: str
    last_updated_at: str
    ttl_ms: int = KEEP_FOR * 1000
    poll_interval_ms: int = 1000
    input_requests: types.InputRequests | None = None
    result: types.CallToolResult | None = None


def is_declared(capabilities: types.ClientCapabilities | None) -> bool:
    return capabilities is not None and EXTENSION in (capabilities.extensions or {})


def created(work: Work) -> Task:
    task = _task(work)
    task.result_type = "task"
    return task


async def _get(context: ServerRequestContext[Any], params: TaskParams) -> Task:
    work = await _work(context, params, write=False)
    task, result = _task(work), await work.wait(0)
    if settlement := result.settlement:
        task.last_updated_at = settlement["timestamp"]
        if settlement["outcome"] == "aborted":
            task.status = "cancelled"
        else:
            # The status `failed` is for protocol errors. A failed reply is a result that says so.
            task.status, task.result = "completed", work.settled(result)
    elif result.requests:
        task.last_updated_at = result.requests[-1]["askedAt"]
        if takes_forms(context.session.client_capabilities) and (forms := approval_forms(result)):
            task.status, task.input_requests = "input_required", forms
        else:
            task.status_message = work.waiting(result)
    else:
        task.status_message = result.delay
    return task


async def _update(context: ServerRequestContext[Any], params: UpdateParams) -> types.Result:
    await (await _work(context, params, write=True)).answer(params.input_responses)
    return types.Result()


async def _cancel(context: ServerRequestContext[Any], params: TaskParams) -> types.Result:
    work = await _work(context, params, write=True)
    await work.target.write(settling.abort_at, work.target.address, work.submission_id)
    return types.Result()


async def _work(context: ServerRequestContext[Any], params: TaskParams, *, write: bool) -> Work:
    if not is_declared(context.session.client_capabilities):
        required: Json = {"requiredCapabilities": {"extensions": {EXTENSION: {}}}}
        raise MCPError(types.MISSING_REQUIRED_CLIENT_CAPABILITY, "Declare the tasks extension.", required)
    assert context.request is not None
    return await Work.find(context.request, params.task_id, write=write)


def _task(work: Work) -> Task:
    created_at = timestamp(admitted_at(work.submission_id))
    return Task(task_id=work.submission_id, created_at=created_at, last_updated_at=created_at)


METHODS: list[tuple[Method[Any, Any], Callable[..., Any]]] = [
    (Method("tasks/get", TaskParams, Task, name_param="taskId"), _get),
    (Method("tasks/update", UpdateParams, types.Result, name_param="taskId"), _update),
    (Method("tasks/cancel", TaskParams, types.Result, name_param="taskId"), _cancel),
]
