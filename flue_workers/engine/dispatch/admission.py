"""Admission: commit the message, then let the workers know. Redis neither fails nor delays it."""

from dataclasses import replace

from flue_workers.address import Address
from flue_workers.definition import AgentDefinition
from flue_workers.engine.monitoring import tracing
from flue_workers.engine.runtime import Runtime
from flue_workers.errors import Refusal, invalid_request
from flue_workers.ledger.submissions import admission
from flue_workers.ledger.submissions.admission import AdmitRequest, Admitted


async def admit(runtime: Runtime, address: Address, request: AdmitRequest) -> Admitted:
    # A root has nobody to spawn it, so a message always may.
    creatable = [
        not depth or agent.create_on_connect for depth, agent in enumerate(runtime.app.route(address))
    ]
    with tracing.span("flue.admit", request.traceparent, conversation=address.path, submission=request.id):
        request = await prepared(runtime, request)
        result = await runtime.admissions((address, request))
        if isinstance(result, Refusal):
            raise result
        return result or await runtime.write(admission.admit, address, creatable, request, runtime.settings)


async def prepared(runtime: Runtime, request: AdmitRequest) -> AdmitRequest:
    _require_model(request.agent)
    candidates = await runtime.roster.candidates(request.agent)
    return replace(request, candidates=candidates, traceparent=tracing.traceparent())


def _require_model(agent: AgentDefinition) -> None:
    if agent.model_loop is None:
        raise invalid_request(f"The agent {agent.name!r} has no model, so it takes no messages.")
