"""Gives a model each stored file in a form that it takes: as text, as it is, or as word that it is there."""

import json
import mimetypes
from collections.abc import Mapping
from contextlib import suppress
from email.message import Message
from xml.sax.saxutils import quoteattr

from pydantic_ai.messages import BinaryContent, ModelMessage, ModelRequest, MultiModalContent
from pydantic_ai.models import Model

from flue_workers.conversation.encoding import well_formed
from flue_workers.conversation.model_messages import is_attachment, with_files

_TEXT_TYPES = frozenset(
    {
        "json",
        "jsonl",
        "ndjson",
        "xml",
        "yaml",
        "toml",
        "csv",
        "javascript",
        "typescript",
        "sql",
        "sh",
        "rfc822",
    }
)
#: Spellings that browsers use, and the registered names that a model's profile lists.
_ALIASES = {"image/jpg": "image/jpeg", "audio/mp3": "audio/mpeg", "audio/x-wav": "audio/wav"}
#: For a model whose context window is not known.
LONGEST_TEXT = 200_000


def readable_by(model: Model, messages: list[ModelMessage], names: Mapping[str, str]) -> list[ModelMessage]:
    def readable(file: MultiModalContent) -> MultiModalContent | str:
        if not is_attachment(file):
            return file
        name = names.get(file.identifier, "")
        # Browsers on Windows send a CSV file as an Excel one.
        if is_text(file.media_type) or mimetypes.guess_type(name)[0] == "text/csv":
            # At four characters a token, one file fills at most half of the window.
            return _as_text(file, name, 2 * model.context_window if model.context_window else LONGEST_TEXT)
        if _takes(model, file):
            return file
        return _tagged(file, name, "You cannot read this kind of file directly. Tools can read it by its id.")

    fitted = [with_files(each, readable) if isinstance(each, ModelRequest) else each for each in messages]
    return messages if all(new is old for new, old in zip(fitted, messages, strict=True)) else fitted


def is_text(media_type: str) -> bool:
    kind, _, subtype = media_type.partition(";")[0].strip().partition("/")
    return kind == "text" or subtype.rpartition("+")[2].removeprefix("x-") in _TEXT_TYPES


def _takes(model: Model, file: BinaryContent) -> bool:
    profile = model.profile
    if file.is_image:
        taken, types = profile.get("supports_image_input"), profile.get("supported_image_media_types")
    elif file.is_audio:
        taken, types = profile.get("supports_audio_file_input"), profile.get("supported_audio_media_types")
    elif file.is_video:
        taken, types = profile.get("supports_video_input"), profile.get("supported_video_media_types")
    elif file.is_document:
        taken, types = profile.get("supports_document_input"), profile.get("supported_document_media_types")
    else:
        return False
    return taken is not False and (types is None or _ALIASES.get(file.media_type, file.media_type) in types)


def _as_text(file: BinaryContent, name: str, longest: int) -> str:
    header = Message()
    header["content-type"] = file.media_type
    # No character takes more than four bytes.
    data = file.data[: 4 * longest + 4]
    text = data.decode(json.detect_encoding(data), "replace")
    with suppress(LookupError, ValueError):
        if (charset := header.get_content_charset()) not in (None, "utf-8"):
            text = data.decode(str(charset), "replace")
    if len(text) > longest:
        text = f"{text[:longest]}\n(The rest is left out. Tools can read the whole file by its id.)"
    return _tagged(file, name, text.replace("</file>", "<\\/file>"))


def _tagged(file: BinaryContent, name: str, body: str) -> str:
    named = f" name={quoteattr(name)}" if name else ""
    about = f'id="{file.identifier}"{named} type={quoteattr(file.media_type)} bytes="{len(file.data)}"'
    return well_formed(f"<file {about}>\n{body}\n</file>")
