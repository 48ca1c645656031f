"""Read a line, stream the reply, and repeat."""

import re
import secrets
import sys
from contextlib import suppress

from flue_workers.cli.chat.approvals import answer_approvals
from flue_workers.cli.chat.screen import Screen
from flue_workers.client import ApiError, Client, Conversation, Snapshot, Unreachable, chunks
from flue_workers.errors import SetupError

RECALLED_MESSAGES = 10
CONVERSATION_URL = re.compile(r"(?P<base>https?://[^?#]+?)/agents/[^/?#]+(?P<name>/[^?#]+?)?/?")


def run_chat(url: str, token: str | None) -> None:
    if not (match := CONVERSATION_URL.fullmatch(url)):
        raise SetupError(
            "That is not a conversation's URL. Give one like http://127.0.0.1:8000/agents/AGENT/NAME."
        )
    url = url.rstrip("/") + ("" if match["name"] else f"/{secrets.token_hex(4)}")
    if sys.stdin.isatty():
        with suppress(ImportError):
            import readline  # noqa: F401  (importing it gives `input` line editing and history)
    try:
        # A wrong URL should fail at once, but a reply should outlast a server's restart.
        with Client(match["base"], token=token, retry_for=0) as impatient:
            snapshot = _recent_history(impatient.at(url))
        with Client(match["base"], token=token) as client, suppress(EOFError, KeyboardInterrupt):
            Chat(client.at(url)).run(snapshot)
        print()
    except ValueError as error:
        raise SetupError(f"{error} Check the URL.") from None
    except Unreachable as error:
        raise SetupError(f"{error} Check the URL, and that the server is running.") from None
    except ApiError as error:
        cure = "Set FLUE_TOKEN to the server's token." if error.status in (401, 403) else "Check the URL."
        raise SetupError(f"{str(error).rstrip('.')}. {cure}") from None


def _recent_history(conversation: Conversation) -> Snapshot | None:
    try:
        return conversation.history(limit=RECALLED_MESSAGES)
    except ApiError as error:
        if error.type == "stream_not_found":
            return None
        raise


class Chat:
    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation
        self._screen = Screen()
        self._cursor = "-1"

    def run(self, snapshot: Snapshot | None) -> None:
        self._screen.note(f"Talking to {self._conversation.url}. Ctrl-C aborts a reply, and Ctrl-D leaves.")
        if snapshot:
            self._resume(snapshot)
        while True:
            if text := self._screen.ask("you> "):
                self._say(text)

    def _resume(self, snapshot: Snapshot) -> None:
        for message in snapshot.messages:
            self._screen.recall(message)
        self._cursor = snapshot.offset
        for submission_id in [message.submission_id for message in snapshot.messages]:
            if submission_id and not snapshot.settlement(submission_id):
                self._watch(submission_id, may_be_waiting=True)
                return

    def _say(self, text: str) -> None:
        try:
            receipt = self._conversation.send(text)
        except ApiError as error:
            if error.status in (401, 403, 404):
                raise
            self._screen.note(f"[refused] {error}", "red")
            return
        if not receipt.deduplicated:  # A resent message's offset is the very beginning.
            self._cursor = receipt.offset
        self._watch(receipt.submission_id)

    def _watch(self, submission_id: str, *, may_be_waiting: bool = False) -> None:
        try:
            if may_be_waiting:
                answer_approvals(self._conversation, self._screen)
            self._show_until_settled(submission_id, answering=True)
        except KeyboardInterrupt:  # A second one leaves the chat.
            self._conversation.abort(submission_id)
            self._show_until_settled(submission_id, answering=False)

    def _show_until_settled(self, submission_id: str, *, answering: bool) -> None:
        for chunk in self._conversation.stream(self._cursor, until=submission_id):
            if not isinstance(chunk, chunks.Settled):  # An interrupt must not leave us waiting past the end.
                self._cursor = chunk.cursor
            self._screen.show(chunk)
            if answering and isinstance(chunk, chunks.DataPart) and chunk.name == "approvals" and chunk.data:
                answer_approvals(self._conversation, self._screen)
