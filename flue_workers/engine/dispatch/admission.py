"""Admission: commit the message, then let the workers know. Redis neither fails nor delays it."""

from collections.abc import Sequence
from dataclasses import replace

from flue_workers.address import Address
from flue_workers.engine.monitoring import tracing
from flue_workers.engine.runtime import Runtime
from flue_workers.engine.validation import validated
from flue_workers.engine.workflows.inputs import run_message
from flue_workers.errors import Refusal, invalid_request
from flue_workers.ledger.submissions import admission
from flue_workers.ledger.submissions.admission import AdmitRequest, Admitted


async def admit(runtime: Runtime, address: Address, request: AdmitRequest) -> Admitted:
    (admitted,) = await admit_all(runtime, address, [request])
    return admitted


async def admit_all(runtime: Runtime, address: Address, requests: Sequence[AdmitRequest]) -> list[Admitted]:
    """Admit messages to one instance, in order, and all or none."""
    creatable = creatable_by_message(runtime, address)
    first, limits = requests[0], runtime.settings
    with tracing.span("flue.admit", first.traceparent, conversation=address.path, submission=first.id):
        requests = [await prepared(runtime, request) for request in requests]
        if len(requests) == 1 and (result := await runtime.admissions((address, requests[0]))):
            if isinstance(result, Refusal):
                raise result
            return [result]
        return await runtime.write(
            lambda tx: [admission.admit(tx, address, creatable, each, limits) for each in requests]
        )


def creatable_by_message(runtime: Runtime, address: Address) -> list[bool]:
    """For each hop, whether a message may create it. It always may a root, which nobody spawns."""
    return [not depth or agent.create_on_connect for depth, agent in enumerate(runtime.app.route(address))]


async def prepared(runtime: Runtime, request: AdmitRequest) -> AdmitRequest:
    """Check the message against its agent, and find workers for it."""
    agent, message = request.agent, request.message
    if not agent.takes_messages:
        raise invalid_request(f"The agent {agent.name!r} has no model, so it takes no messages.")
    if agent.workflow:
        message = run_message(agent, message)
    elif "input" in message.options:
        raise invalid_request(f"{agent.name!r} is not a workflow, so it takes a `body` and no `input`.")
    if agent.context_type is not None and message.context is not None:
        validated(agent.context_adapter, message.context, "context")
    candidates = await runtime.roster.candidates(agent)
    return replace(request, message=message, candidates=candidates, traceparent=tracing.traceparent())
