"""A workflow's input, which travels in its message's options and is shown as the message's text."""

from dataclasses import replace
from typing import Any

from flue_workers.conversation.encoding import dumps, loads
from flue_workers.conversation.inputs import Message
from flue_workers.definition import AgentDefinition
from flue_workers.engine.validation import validated
from flue_workers.errors import Refusal, invalid_request


def run_message(agent: AgentDefinition, sent: Message) -> Message:
    """The message that starts a run. Raises `Refusal` if its input does not suit the workflow."""
    if "input" not in sent.options and sent.body.strip():
        sent = replace(sent, options=sent.options | {"input": _input_in_text(agent, sent.body)})
    if not arguments(agent, sent):
        return sent
    given = sent.options["input"]
    return replace(sent, body=given if isinstance(given, str) else dumps(given))


def arguments(agent: AgentDefinition, message: Message) -> list[Any]:
    """What the workflow's function is called with, after `me`."""
    assert agent.workflow is not None
    adapter = agent.workflow.input_adapter
    if "input" not in message.options:
        if agent.workflow.needs_input:
            raise invalid_request(f"The workflow {agent.name!r} needs an `input`.", 'Send {"input": …}.')
        return []
    if adapter is not None:
        return [validated(adapter, message.options["input"], "input")]
    if message.options["input"] not in (None, {}):
        raise invalid_request(f"The workflow {agent.name!r} takes no `input`.")
    return []


def _input_in_text(agent: AgentDefinition, text: str) -> Any:
    """A chat client can send only text. That is the input itself if it can be, and otherwise its JSON."""
    assert agent.workflow is not None
    if (adapter := agent.workflow.input_adapter) is None:
        return None
    try:
        validated(adapter, text, "input")
    except Refusal:
        try:
            return loads(dumps(loads(text)))
        except (ValueError, RecursionError):
            raise invalid_request(f"The workflow {agent.name!r} takes its input as JSON.") from None
    return text
