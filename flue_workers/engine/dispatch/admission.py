"""Admission: commit the message, then let the workers know. Redis neither fails nor delays it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from flue_workers.address import Address
from flue_workers.conversation.encoding import dumps
from flue_workers.definition import AgentDefinition
from flue_workers.engine.monitoring import tracing
from flue_workers.engine.runtime import Runtime
from flue_workers.errors import Refusal, invalid_request
from flue_workers.ledger.submissions import admission
from flue_workers.ledger.submissions.admission import AdmitRequest, Admitted

T = TypeVar("T")


async def admit(runtime: Runtime, address: Address, request: AdmitRequest) -> Admitted:
    (admitted,) = await admit_all(runtime, address, [request])
    return admitted


async def admit_all(runtime: Runtime, address: Address, requests: Sequence[AdmitRequest]) -> list[Admitted]:
    """Admit messages to one instance, in order, and all or none."""
    # A root has nobody to spawn it, so a message always may.
    creatable = [
        not depth or agent.create_on_connect for depth, agent in enumerate(runtime.app.route(address))
    ]
    first, limits = requests[0], runtime.settings
    with tracing.span("flue.admit", first.traceparent, conversation=address.path, submission=first.id):
        for request in requests:
            _check_context(request)
        requests = [await prepared(runtime, request) for request in requests]
        if len(requests) == 1 and (result := await runtime.admissions((address, requests[0]))):
            if isinstance(result, Refusal):
                raise result
            return [result]
        return await runtime.write(
            lambda tx: [admission.admit(tx, address, creatable, each, limits) for each in requests]
        )


async def prepared(runtime: Runtime, request: AdmitRequest) -> AdmitRequest:
    _require_model(request.agent)
    candidates = await runtime.roster.candidates(request.agent)
    return replace(request, candidates=candidates, traceparent=tracing.traceparent())


def _require_model(agent: AgentDefinition) -> None:
    if agent.model_loop is None:
        raise invalid_request(f"The agent {agent.name!r} has no model, so it takes no messages.")


def _check_context(request: AdmitRequest) -> None:
    if request.agent.context_type is not None and request.message.context is not None:
        validated(request.agent.context_adapter, request.message.context, "context")


def validated(adapter: TypeAdapter[T], value: Any, name: str) -> T:
    """A client's JSON as the adapter's type. The refusal names what is wrong, and quotes none of it."""
    try:
        return adapter.validate_json(dumps(value))
    except ValidationError as error:
        problems = [
            f"{'.'.join(map(str, [name, *each['loc']]))[:200]}: {each['msg'][:200]}"
            for each in error.errors()[:5]
        ]
        raise invalid_request(f"The request is not valid: {problems[0]}", "; ".join(problems)) from None
