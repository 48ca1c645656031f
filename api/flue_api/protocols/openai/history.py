"""Makes a conversation out of the items that a client sends."""

from itertools import groupby, takewhile

from pydantic_ai.messages import (
    BinaryContent,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    TextPart,
    UserPromptPart,
)

from flue_api.protocols.client_input import quoted
from flue_api.protocols.inputs import UserContent
from flue_api.protocols.openai.call import AssistantText, Item, ToolAnswer, ToolCall
from flue_workers.conversation.encoding import well_formed
from flue_workers.engine.agent import importing
from flue_workers.errors import Refusal, invalid_request
from flue_workers.ledger.instances.imports import Imported


def newest(items: list[Item]) -> list[Item]:
    """Those after the model's last."""
    return list(takewhile(lambda item: isinstance(item, UserContent | ToolAnswer), reversed(items)))[::-1]


def turns(items: list[Item]) -> list[UserContent | AssistantText]:
    """The items as alternating turns.

    A tool's call and result become the user's words, so a client cannot forge a result of the agent's tools.
    """
    calls = {item.id: item for item in items if isinstance(item, ToolCall)}
    said: list[UserContent | AssistantText] = []
    for item in items:
        match item:
            case UserContent():
                said.append(item)
            case AssistantText(text) if text.strip():
                said.append(item)
            case ToolAnswer(id, answer) if answer.result is not None:
                if (made := calls.get(id)) is None:
                    raise unknown_call()
                result = quoted("client_tool_result", answer.result, name=made.name, arguments=made.arguments)
                said.append(UserContent([result]))
    merged_turns: list[UserContent | AssistantText] = []
    for is_users, group in groupby(said, lambda each: isinstance(each, UserContent)):
        same = list(group)
        merged = UserContent.merged([each for each in same if isinstance(each, UserContent)])
        merged_turns.append(merged if is_users else AssistantText("\n\n".join(each.text for each in same)))
    return merged_turns


def imported(turns: list[UserContent | AssistantText]) -> Imported:
    history: list[ModelMessage] = []
    for turn in turns:
        text = well_formed(turn.text)
        if isinstance(turn, AssistantText):
            history.append(ModelResponse([TextPart(text)]))
            continue
        attachments = turn.checked().message().attachments
        files = [BinaryContent(file.data, media_type=file.media_type) for file in attachments]
        history.append(ModelRequest([UserPromptPart([text, *files] if files else text)]))
    return importing.imported(history)


def unknown_call() -> Refusal:
    return invalid_request("The input answers a tool call or an approval request that nobody made.")
