"""A client for MCP's tasks extension."""

import asyncio
from typing import Literal

import mcp_types as types
from mcp import Method
from mcp.client.extension import ClientExtension, ResultClaim
from pydantic import ConfigDict


class Task(types.Result):
    model_config = ConfigDict(extra="allow")


class CreatedTask(types.Result):
    result_type: Literal["task"]
    task_id: str


class TaskParams(types.RequestParams):
    task_id: str
    input_responses: dict | None = None


class Tasks(ClientExtension):
    """Gives the test the task's id in place of a result, since the client package has no tasks of its own."""

    identifier = "io.modelcontextprotocol/tasks"

    def claims(self):
        async def resolve(created, _):
            return types.CallToolResult(content=[], structured_content={"taskId": created.task_id})

        return [ResultClaim(result_type="task", model=CreatedTask, resolve=resolve)]


async def task(client, verb, task_id, **fields):
    method = Method(f"tasks/{verb}", TaskParams, Task, name_param="taskId")
    return (await client.request(method, TaskParams(task_id=task_id, **fields))).model_dump()


async def task_in(status, client, task_id):
    async with asyncio.timeout(30):
        while (found := await task(client, "get", task_id))["status"] != status:
            await asyncio.sleep(0.05)
    return found
