"""How the operator's commands reach a running API and print what it says."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import quote

import typer

from flue_workers.cli.options import API_PORT, LOOPBACK
from flue_workers.cli.terminal import printable
from flue_workers.errors import SetupError

if TYPE_CHECKING:
    import httpx2

LOCAL_API = f"http://{LOOPBACK}:{API_PORT}"
_LARGEST_PAGE = 200
_WIDEST_LAST_COLUMN = 60

Url = Annotated[str, typer.Option(envvar="FLUE_URL", help="The API. Its credential comes from FLUE_TOKEN.")]
Tenant = Annotated[str | None, typer.Option(help="Only this tenant.")]
AgentName = Annotated[str | None, typer.Option(help="Only this agent.")]
Search = Annotated[str | None, typer.Option(help="An id, or words that were said or are in its name.")]
Outcome = Annotated[str | None, typer.Option(help="completed, failed or aborted.")]
Limit = Annotated[int, typer.Option(min=1, help="The most to list.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")]


@contextmanager
def request(url: str, method: str, *segments: str, **query: object) -> Iterator["httpx2.Response"]:
    """A successful response from under `/admin`, with its body still to be read."""
    import httpx2

    from flue_workers.settings import Settings

    token = Settings.load().token
    headers = {b"Authorization": f"Bearer {token.get_secret_value().strip()}".encode()} if token else {}
    target = "/".join(
        [url.rstrip("/"), "admin", *(quote(each, safe="", errors="replace") for each in segments)]
    )
    given = {name: str(value) for name, value in query.items() if value is not None}
    try:
        with httpx2.stream(method, target, params=given, headers=headers, timeout=60) as response:
            if not response.is_success:
                raise SetupError(_refusal(response))
            yield response
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        # Only its kind: the text of a protocol error may quote the token.
        raise SetupError(f"Cannot reach the API at {url} ({type(error).__name__}). Check --url.") from None


def ask(url: str, method: str, *segments: str, **query: object) -> Any:
    with request(url, method, *segments, **query) as response:
        try:
            return json.loads(response.read())
        except ValueError:
            raise SetupError(f"{url} is not a Flue Workers API. Check --url.") from None


def newest(url: str, kind: str, limit: int, **filters: object) -> list[dict[str, Any]]:
    found: list[dict[str, Any]] = []
    cursor = None
    while True:
        page = ask(url, "GET", kind, **filters, cursor=cursor, limit=min(limit - len(found), _LARGEST_PAGE))
        found += page[kind]
        if (cursor := page.get("nextCursor")) is None or len(found) >= limit:
            return found


def print_table(rows: Sequence[Mapping[str, Any]], columns: Mapping[str, str], *, as_json: bool) -> None:
    """`columns` maps headings to fields. Only the last is ever cut short, so ids can be copied."""
    if as_json:
        for row in rows:
            print(json.dumps(row))
        return
    cells = [
        [" ".join(printable(str(row.get(name, "-"))).split()) for name in columns.values()] for row in rows
    ]
    lines = [list(columns), *cells]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for *others, last in lines:
        print(*map(str.ljust, others, widths), last[:_WIDEST_LAST_COLUMN], sep="  ")


def _refusal(response: "httpx2.Response") -> str:
    try:
        message = str(json.loads(response.read())["error"]["message"])
    except (ValueError, KeyError, TypeError):
        return f"The server answered {response.status_code}, and not as the API would. Check --url."
    return f"{message} Check FLUE_TOKEN." if response.status_code == 401 else message
