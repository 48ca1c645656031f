"""Serves a stored file so that a browser never runs it, whoever uploaded or generated it."""

import re
from urllib.parse import quote

from starlette.responses import Response

from flue_api.http.responses import SAFETY_HEADERS
from flue_api.http.uploads import MEDIA_TYPE, UNKNOWN_TYPE

#: A browser only displays these. Any other type, such as HTML, SVG or XML, is served as a download.
_DISPLAYED = frozenset(
    ("image/png", "image/jpeg", "image/gif", "image/webp", "image/avif", "application/pdf", "text/plain")
)
_CODE = re.compile(r"text/css|(text|application)/(x-)?(java|ecma|j|live)script[0-9.]*")


def file_response(data: bytes, media_type: str, filename: str | None) -> Response:
    if (found := MEDIA_TYPE.fullmatch(media_type)) is None:
        media_type = UNKNOWN_TYPE
    essence = found[1].lower() if found else UNKNOWN_TYPE
    # A <script> or <link> on this origin would ignore the two headers below, but it refuses plain text.
    if _CODE.fullmatch(essence):
        media_type = essence = "text/plain"
    is_played = essence.startswith(("audio/", "video/")) and not essence.endswith("+xml")
    disposition = "inline" if essence in _DISPLAYED or is_played else "attachment"
    if filename:
        disposition += f"; filename*=UTF-8''{quote(filename, safe='', errors='replace')}"
    headers = {
        **SAFETY_HEADERS,
        "Content-Disposition": disposition,
        "Content-Security-Policy": "sandbox",
        "Cache-Control": "private, max-age=31536000, immutable",
    }
    return Response(data, headers=headers, media_type=media_type)
