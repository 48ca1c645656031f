"""Admission: commit the message, then let the workers know. Redis neither fails nor delays it."""

from dataclasses import replace

from flue_workers.address import Address
from flue_workers.definition import AgentDefinition
from flue_workers.engine.monitoring import tracing
from flue_workers.engine.runtime import Runtime
from flue_workers.errors import invalid_request
from flue_workers.ledger.express import admission as express
from flue_workers.ledger.submissions import admission
from flue_workers.ledger.submissions.admission import AdmitRequest, Admitted


async def admit(runtime: Runtime, address: Address, sending: AdmitRequest) -> Admitted:
    # A root has nobody to spawn it, so a message always may.
    creatable = [
        not depth or agent.create_on_connect for depth, agent in enumerate(runtime.app.route(address))
    ]
    limits = runtime.settings
    with tracing.span("flue.admit", sending.traceparent, conversation=address.path, submission=sending.id):
        sending = await prepared(runtime, sending)
        is_express = runtime.ledger.has_express and express.suits(address, sending)
        admitted = (
            await runtime.write_statement(express.admit, address, sending, limits) if is_express else None
        )
        return admitted or await runtime.write(admission.admit, address, creatable, sending, limits)


async def prepared(runtime: Runtime, sending: AdmitRequest) -> AdmitRequest:
    _require_model(sending.agent)
    candidates = await runtime.roster.candidates(sending.agent)
    return replace(sending, candidates=candidates, traceparent=tracing.traceparent())


def _require_model(agent: AgentDefinition) -> None:
    if agent.model_loop is None:
        raise invalid_request(f"The agent {agent.name!r} has no model, so it takes no messages.")
