"""Serves `static/`, under a policy that lets the page run only these files and reach only this server."""

import hashlib
from functools import cache
from pathlib import Path
from typing import NamedTuple

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from flue_workers.errors import Refusal

router = APIRouter(include_in_schema=False)

_STATIC = Path(__file__).with_name("static")
# Not `mimetypes`, whose answers depend on the machine: a browser refuses a module of the wrong type.
_MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".mjs": "text/javascript",
    ".svg": "image/svg+xml",
}
_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self' blob:",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
)
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "Cache-Control": "no-cache",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    # Or a link in a reply would make the browser look its host up.
    "X-DNS-Prefetch-Control": "off",
}


class _File(NamedTuple):
    content: bytes
    media_type: str
    etag: str


@router.api_route("/console", methods=["GET", "HEAD"])
async def open_console() -> Response:
    """The page's URLs are all relative to this slash, so it works under any prefix."""
    return RedirectResponse("console/")


@router.api_route("/console/{name:path}", methods=["GET", "HEAD"])
async def read_file(request: Request, name: str) -> Response:
    if (file := _files().get(name or "index.html")) is None:
        raise Refusal(404, "route_not_found", "The console has no such file.")
    headers = _HEADERS | {"ETag": file.etag}
    if file.etag in request.headers.get("if-none-match", ""):
        return Response(status_code=304, headers=headers)
    return Response(file.content, headers=headers, media_type=file.media_type)


@cache
def _files() -> dict[str, _File]:
    """Requests pick from this table, so none of them names a path on disk."""
    paths = (path for path in _STATIC.rglob("*") if path.suffix in _MEDIA_TYPES and path.is_file())
    return {path.relative_to(_STATIC).as_posix(): _load(path) for path in paths}


def _load(path: Path) -> _File:
    content = path.read_bytes()
    if path.name == "hooks.mjs":
        # A browser resolves a package's name only through an import map, which is an inline script.
        content = content.replace(b'from"preact"', b'from"./preact.mjs"')
    return _File(content, _MEDIA_TYPES[path.suffix], f'"{hashlib.sha256(content).hexdigest()[:32]}"')
