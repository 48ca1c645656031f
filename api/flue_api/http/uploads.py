"""Files that a client sends with a message, in the forms that people's tools give them."""

import base64
import mimetypes
import re
from typing import Literal, Self

from pydantic import Field, PrivateAttr, model_validator

from flue_api.http.models import Wire
from flue_workers.conversation.inputs import Attachment

UNKNOWN_TYPE = "application/octet-stream"

_MAX_BASE64_CHARACTERS = 14_680_064
_TOKEN = r"[a-z0-9][a-z0-9!#$&^_.+-]{0,126}"
MEDIA_TYPE = re.compile(rf"({_TOKEN}/{_TOKEN}) *(;[ -~]*)?", re.IGNORECASE | re.ASCII)
_CHARSET = re.compile(rf'; *charset="?({_TOKEN})')
_DATA_URL = re.compile(r"\s*data:(.{0,255}?);base64,", re.IGNORECASE)
_URL_SAFE = bytes.maketrans(b"-_", b"+/")
#: These say less than the file's name does. Windows gives every CSV file Excel's type.
_VAGUE_TYPES = (UNKNOWN_TYPE, "application/vnd.ms-excel")


class AttachmentBody(Wire):
    type: Literal["file", "image", "document"] = Field(
        description="A `file` has any media type, an `image` is image/*, and a `document` is a PDF."
    )
    data: str = Field(description=f"Base64 of at most {_MAX_BASE64_CHARACTERS} characters, or a `data:` URL.")
    mime_type: str | None = Field(
        None, max_length=255, description="By default the `data:` URL's, or else what `filename` suggests."
    )
    filename: str | None = Field(None, max_length=1024)
    _attachment: Attachment = PrivateAttr()

    @model_validator(mode="after")
    def _decode(self) -> Self:
        url = _DATA_URL.match(self.data)
        media_type = _media_type(self.mime_type or (url and url[1]) or UNKNOWN_TYPE, self.filename)
        if self.type == "image" and not media_type.startswith("image/"):
            raise ValueError('an image must be image/*. Send anything else with the type "file"')
        if self.type == "document" and media_type != "application/pdf":
            raise ValueError('a document must be application/pdf. Send anything else with the type "file"')
        if not (content := _from_base64(self.data[url.end() if url else 0 :])):
            raise ValueError("`data` is empty")
        self._attachment = Attachment(media_type, content, self.filename)
        return self

    def attachment(self) -> Attachment:
        return self._attachment


def _media_type(given: str, filename: str | None) -> str:
    """In lower case, with no parameter but the charset that text is decoded by."""
    if (found := MEDIA_TYPE.fullmatch(given.strip().lower())) is None:
        raise ValueError("`mimeType` is not a media type, such as text/csv")
    essence = found[1]
    if essence in _VAGUE_TYPES and filename:
        essence = mimetypes.guess_type(f"file.{filename.rpartition('.')[2]}")[0] or essence
    charset = _CHARSET.search(found[2] or "")
    if charset is None or charset[1] == "utf-8" or not essence.startswith("text/"):
        return essence
    return f"{essence}; charset={charset[1]}"


def _from_base64(text: str) -> bytes:
    """Takes it wrapped in lines, without its padding, and in the URL-safe alphabet."""
    digits = text.encode(errors="replace").translate(_URL_SAFE, b" \t\r\n").rstrip(b"=")
    if len(digits) > _MAX_BASE64_CHARACTERS:
        raise ValueError(f"`data` has more than {_MAX_BASE64_CHARACTERS} characters")
    try:
        return base64.b64decode(digits + b"=" * (-len(digits) % 4), validate=True)
    except ValueError:
        raise ValueError("`data` is not base64") from None
