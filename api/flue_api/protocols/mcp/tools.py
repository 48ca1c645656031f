"""Lists the agents and workflows as tools, and calls them."""

import time
from dataclasses import replace
from typing import Any

import mcp_types as types
from fastapi import Request
from mcp import MCPError
from mcp.server import ServerRequestContext

from flue_api.auth.targets import reach
from flue_api.protocols.catalog import root_agents
from flue_api.protocols.inputs import UserContent
from flue_api.protocols.mcp import signatures, tasks
from flue_api.protocols.mcp.work import KEEP_FOR, Work, approval_forms, failed, takes_forms
from flue_workers.address import Address
from flue_workers.definition import AgentDefinition
from flue_workers.engine.dispatch.admission import admit
from flue_workers.errors import Refusal
from flue_workers.ids import new_id
from flue_workers.ledger.stream import Head

#: A client that takes tasks gets one for work that lasts longer than this.
_TASK_AFTER_SECONDS = 2
_PROGRESS_SECONDS = 5


async def list_tools(context: ServerRequestContext[Any], _: object) -> types.ListToolsResult:
    assert context.request is not None
    return types.ListToolsResult(tools=list(map(signatures.tool, root_agents(context.request).values())))


async def call_tool(context: ServerRequestContext[Any], params: types.CallToolRequestParams) -> object:
    assert context.request is not None
    if (agent := root_agents(context.request).get(params.name)) is None:
        raise MCPError(types.INVALID_PARAMS, f"There is no tool named {params.name[:80]!r}.")
    if params.request_state is None:
        try:
            work = await _admit(context.request, agent, params.arguments or {})
        except Refusal as refusal:
            # A result rather than a protocol error, so that the calling model can read it and mend its call.
            return failed(refusal.type, refusal.message, refusal.details)
        return await _outcome(context, work)
    # The state is only a submission's id. It needs no signature, as the caller's access to it is checked.
    work = await Work.find(context.request, params.request_state, write=True)
    try:
        await work.answer(params.input_responses or {})
    except Refusal as refusal:
        if refusal.status != 403:
            raise
        return failed(refusal.type, refusal.message, work.waiting(await work.wait(0)))
    return await _outcome(context, work)


async def _admit(request: Request, agent: AgentDefinition, given: dict[str, Any]) -> Work:
    text, options, conversation = signatures.read_arguments(agent, given)
    tenant, name = request.scope["flue.access"].principal.tenant, conversation or new_id("call")
    target = await reach(request, Address.root(tenant, agent.name, name), write=True, creates=True)
    sending = UserContent([text]).admit_request(target, options)
    # A workflow's run is listed and kept, as it is however it was started.
    if not (conversation or agent.workflow):
        sending = replace(sending, unlisted=True, keep_for=KEEP_FOR)
    admitted = await admit(target.runtime, target.address, sending)
    return Work(request, target, admitted.submission_id, Head(admitted.uid, admitted.offset), admitted.offset)


async def _outcome(context: ServerRequestContext[Any], work: Work) -> object:
    capabilities, began = context.session.client_capabilities, time.monotonic()
    takes_tasks = tasks.is_declared(capabilities)
    while True:
        result = await work.wait(_TASK_AFTER_SECONDS if takes_tasks else _PROGRESS_SECONDS)
        if result.settlement:
            return work.settled(result)
        if takes_tasks:
            return tasks.created(work)
        if takes_forms(capabilities) and (forms := approval_forms(result)):
            return types.InputRequiredResult(input_requests=forms, request_state=work.submission_id)
        if result.requests:
            return failed("approval_required", work.waiting(result))
        # Clients restart their timeout at each report. It is sent only to one that asked for progress.
        await context.session.report_progress(time.monotonic() - began, message=result.delay)
