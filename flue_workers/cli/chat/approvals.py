"""Put a waiting submission's questions to the person at the terminal."""

import json

from flue_workers.cli.chat.screen import Screen
from flue_workers.client import ApiError, Approval, Conversation

QUESTIONS = {
    "approval": "Allow it? [y/N] ",
    "interrupted": "It was cut off, and may have had its effect. Run it again? [y/N] ",
    "result": "Its result, as JSON or text (nothing to deny): ",
}


def answer_approvals(conversation: Conversation, screen: Screen) -> None:
    for approval in conversation.approvals():
        # In full: nobody should approve arguments that they were not shown.
        screen.note(f"? {approval.tool_name} {json.dumps(approval.input, ensure_ascii=False)}", "yellow")
        try:
            _send(conversation, approval, screen.ask(QUESTIONS[approval.kind]))
        except ApiError as error:
            if error.status not in (404, 409):
                raise
            screen.note("That request was already answered.")


def _send(conversation: Conversation, approval: Approval, answer: str) -> None:
    if approval.kind == "result" and answer:
        conversation.approve(approval, result=_json_or_text(answer))
    elif answer.lower() in ("y", "yes"):
        conversation.approve(approval)
    else:
        conversation.deny(approval)


def _json_or_text(answer: str) -> object:
    try:
        return json.loads(answer)
    except ValueError:
        return answer
