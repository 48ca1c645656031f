import sys
from typing import Annotated

import typer

from flue_workers.cli import operator_api as api
from flue_workers.errors import SetupError

_COLUMNS = {
    "UID": "uid",
    "TENANT": "tenant",
    "STATUS": "status",
    "ACTIVE": "activeAt",
    "PATH": "path",
    "TITLE": "title",
}


def instances(
    tenant: api.Tenant = None,
    agent: api.AgentName = None,
    search: api.Search = None,
    status: Annotated[str | None, typer.Option(help="idle, queued, running or waiting.")] = None,
    outcome: api.Outcome = None,
    limit: api.Limit = 50,
    as_json: api.AsJson = False,
    url: api.Url = api.LOCAL_API,
) -> None:
    """List instances, the most recently active first."""
    found = api.newest(
        url, "instances", limit, tenant=tenant, agent=agent, search=search, status=status, outcome=outcome
    )
    api.print_table(found, _COLUMNS, as_json=as_json)


def export(
    uid: Annotated[str, typer.Argument(metavar="UID", help="As `flue-workers instances` shows it.")],
    url: api.Url = api.LOCAL_API,
) -> None:
    """Print a conversation as JSON, with its attachments, state and schedules."""
    if not uid.startswith("inst_"):
        raise SetupError("A uid begins with inst_. Find it with `flue-workers instances --search NAME`.")
    with api.request(url, "GET", "instances", uid, "export") as response:
        sys.stdout.writelines(response.iter_text())
    print()
