"""The words by which a conversation is found.

Text is split and folded here and not by the databases, whose rules differ and depend on their locale.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator

from flue_workers.conversation.encoding import Json

_LONGEST_WORD = 32
#: At four bytes a character, this stays under PostgreSQL's limit of 1 MB for one row's words.
_MOST_CHARACTERS = 150_000
#: Thai, Lao, Myanmar, Khmer, kana and Han, which put no spaces between words.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff"
_RUN = re.compile(rf"([{_UNSPACED}]+)|[^\W_{_UNSPACED}]+")


def words_in(text: str) -> list[str]:
    """Its distinct words, without case or accents. An unspaced script gives overlapping pairs."""
    found, size = dict[str, None](), 0
    for word in _split(_folded(text)):
        if word not in found:
            found[word] = None
            if (size := size + len(word) + 1) > _MOST_CHARACTERS:
                break
    return list(found)


def _folded(text: str) -> str:
    if text.isascii():
        return text.lower()
    decomposed = unicodedata.normalize("NFKD", text).casefold()
    marks = [each for each in set(decomposed) if unicodedata.category(each).startswith("M")]
    return decomposed.translate(dict.fromkeys(map(ord, marks)))


def _split(text: str) -> Iterator[str]:
    for run in _RUN.finditer(text):
        if unspaced := run[1]:
            yield from (unspaced[at : at + 2] for at in range(len(unspaced)))
        else:
            yield run[0][:_LONGEST_WORD]


class Said:
    """Gathers the text and file names of messages and replies from a stream's chunks."""

    def __init__(self) -> None:
        #: For each message: its submission, or its own id if it was imported, and its pieces of text.
        self._messages: dict[str, tuple[str, list[str]]] = {}
        #: Whether no later chunk can add to a submission that has been seen.
        self.is_whole = True

    def extend(self, chunks: Iterable[Json]) -> None:
        for chunk in chunks:
            match chunk["type"]:
                case "message-appended" if chunk["message"]["purpose"] != "advisory":
                    message = chunk["message"]
                    self._begin(message["id"], message.get("submissionId"))
                    self._messages[message["id"]][1][:] = [text_of(message["parts"])]
                case "message-started":
                    self._begin(chunk["messageId"], chunk["submissionId"])
                    self._messages[chunk["messageId"]][1].append(" ")
                case "message-delta" if chunk["kind"] == "text" and chunk["messageId"] in self._messages:
                    self._messages[chunk["messageId"]][1].append(chunk["delta"])
                case "submission-settled":
                    # The batch settles its whole turn, even a message that a redo has sent again.
                    self.is_whole = True

    def by_submission(self) -> dict[str, str]:
        texts: dict[str, str] = {}
        for source, pieces in self._messages.values():
            texts[source] = f"{texts.get(source, '')} {''.join(pieces)}"
        return texts

    def _begin(self, message_id: str, submission_id: str | None) -> None:
        self._messages.setdefault(message_id, (submission_id or message_id, []))
        if submission_id:
            self.is_whole = False


def text_of(parts: Iterable[Json]) -> str:
    return " ".join(part["text"] if part["type"] == "text" else part.get("filename", "") for part in parts)
