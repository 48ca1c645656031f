"""The one way in which a client's message is checked and admitted, whatever protocol carried it."""

import json
from dataclasses import replace
from typing import Any, Literal, Self

from pydantic import ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel
from starlette.requests import HTTPConnection

from flue_api.auth.targets import Target
from flue_api.http.models import Wire
from flue_api.http.uploads import AttachmentBody
from flue_workers.conversation.encoding import dumps, present
from flue_workers.conversation.inputs import Message
from flue_workers.definition import BusyPolicy
from flue_workers.engine.dispatch.admission import admit
from flue_workers.errors import Refusal, invalid_request
from flue_workers.ledger.submissions.admission import AdmitRequest, Admitted

#: A ceiling over the setting, which stops a long list before its files are decoded.
_MOST_ATTACHMENTS = 1000
_RESERVED_SIGNALS = (
    "resources",
    "instructions",
    "environment",
    "stream_interrupted",
    "stream_continued",
    "submission_aborted",
    "submission_interrupted",
    "compaction",
    "memory",
)


class SendOptions(Wire):
    uid: str | None = Field(None, description="Null only creates; a string only continues that instance.")
    initial_data: Any = None
    context: Any = Field(
        None, description="JSON that the agent reads as `me.context`, such as what is on screen."
    )
    idempotency_key: str | None = Field(None, min_length=1, max_length=256)
    when_busy: BusyPolicy | None = Field(None, description="Overrides the agent's policy for this message.")

    @model_validator(mode="after")
    def _check_creation(self) -> Self:
        if self.uid is not None and "initial_data" in self.model_fields_set:
            raise ValueError("`initialData` counts only at creation, so it cannot go with a string `uid`")
        return self


class UserMessage(SendOptions):
    kind: Literal["user"]
    body: str
    attachments: list[AttachmentBody] | None = Field(None, max_length=_MOST_ATTACHMENTS, fail_fast=True)

    def message(self) -> Message:
        return Message(self.body, tuple(each.attachment() for each in self.attachments or ()))


class Signal(SendOptions):
    kind: Literal["signal"]
    body: str
    type: str = Field(min_length=1)
    attributes: dict[str, str] | None = Field(None, fail_fast=True)
    tag_name: str | None = Field(None, pattern=r"^[A-Za-z_][A-Za-z0-9_.-]*$")

    @model_validator(mode="after")
    def _check_type(self) -> Self:
        if self.type in _RESERVED_SIGNALS:
            raise ValueError(f"the signal type {self.type!r} is reserved")
        return self

    def message(self) -> Message:
        signal = present(type=self.type, tagName=self.tag_name, attributes=self.attributes or None)
        return Message(self.body, signal=signal)


class WorkflowInput(SendOptions):
    """Starts a run of a workflow."""

    # A misspelt `input` must not start a run with the default one.
    model_config = ConfigDict(extra="forbid")

    input: Any = Field(None, description="Leave it out to use the workflow's default.")

    def message(self) -> Message:
        return Message("", options={"input": self.input} if "input" in self.model_fields_set else {})


Sent = UserMessage | Signal | WorkflowInput
EXAMPLES = [{"kind": "user", "body": "Hello"}, {"input": {"order": 42}}]
_WORKFLOW_FIELDS = {spelling for name in WorkflowInput.model_fields for spelling in (name, to_camel(name))}


def kind_of(body: Any) -> Any:
    """A body's `kind`, or `input` if it is for a workflow."""
    if not isinstance(body, dict):
        return None
    return body.get("kind", "input" if "input" in body or body.keys() <= _WORKFLOW_FIELDS else None)


async def admit_message(request: HTTPConnection, target: Target, sent: Sent) -> Admitted:
    return await admit(target.runtime, target.address, admit_request(request, target, sent))


def admit_request(request: HTTPConnection, target: Target, sent: Sent) -> AdmitRequest:
    """What the ledger is asked to store. Raises `Refusal` if the message is past a limit."""
    if isinstance(sent, WorkflowInput) and target.agent.workflow is None:
        problem = f"{target.agent.name!r} is not a workflow, so it takes a `kind` and a `body`."
        raise invalid_request(problem, f"A valid body: {json.dumps(EXAMPLES[0])}")
    message = replace(sent.message(), caller=target.access.principal.caller, context=sent.context)
    limits = target.server.settings
    if len(message.attachments) > limits.max_attachments:
        raise invalid_request(f"A message has at most {limits.max_attachments} attachments.")
    for name, value in (("initialData", sent.initial_data), ("context", sent.context)):
        if value is not None and len(dumps(value)) > limits.max_state_bytes:
            raise Refusal(
                413, "payload_too_large", f"`{name}` is larger than {limits.max_state_bytes} bytes."
            )
    return AdmitRequest(
        agent=target.agent,
        message=message,
        when_busy=sent.when_busy,
        idempotency_key=sent.idempotency_key,
        initial_data=sent.initial_data,
        only_new=sent.uid is None and "uid" in sent.model_fields_set,
        only_uid=sent.uid,
        requester=target.requester,
        traceparent=request.headers.get("traceparent"),
    )
