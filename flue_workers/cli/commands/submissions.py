import textwrap
from typing import Annotated, Any

import typer

from flue_workers.cli import operator_api as api
from flue_workers.cli.terminal import printable

submissions = typer.Typer(help="List, explain, abort and retry submissions.", no_args_is_help=True)

Id = Annotated[str, typer.Argument(metavar="ID")]
_COLUMNS = {
    "ID": "submissionId",
    "TENANT": "tenant",
    "STATUS": "status",
    "OUTCOME": "outcome",
    "ADMITTED": "admittedAt",
    "PATH": "path",
    "MESSAGE": "preview",
}


@submissions.command("list")
def list_submissions(
    tenant: api.Tenant = None,
    agent: api.AgentName = None,
    instance: Annotated[str | None, typer.Option(help="Only the instance with this uid.")] = None,
    search: api.Search = None,
    status: Annotated[str | None, typer.Option(help="queued, running, waiting or settled.")] = None,
    outcome: api.Outcome = None,
    limit: api.Limit = 50,
    as_json: api.AsJson = False,
    url: api.Url = api.LOCAL_API,
) -> None:
    """List submissions, the newest first."""
    filters = {"tenant": tenant, "agent": agent, "instance": instance, "search": search}
    found = api.newest(url, "submissions", limit, **filters, status=status, outcome=outcome)
    api.print_table(found, _COLUMNS, as_json=as_json)


@submissions.command()
def why(submission_id: Id, url: api.Url = api.LOCAL_API) -> None:
    """Say why a submission is waiting, or how it ended and with what cause, and list its attempts."""
    found = api.ask(url, "GET", "submissions", submission_id)
    print(printable(f"{found.get('outcome', found['status'])}: {_summary(found)}".removesuffix(": ")))
    if cause := found.get("cause"):
        print(printable(textwrap.indent(_cause(cause), "  | ")))
    for each in found["attempts"]:
        line = f"  attempt {each['number']} on {each['worker']} from {each['startedAt']}"
        print(printable(f"{line}: {each.get('reason', 'running')}"))


@submissions.command()
def abort(submission_id: Id, url: api.Url = api.LOCAL_API) -> None:
    """Abort a submission."""
    aborted = api.ask(url, "POST", "submissions", submission_id, "abort")["aborted"]
    print("It is being aborted." if aborted else "It had already settled.")


@submissions.command()
def retry(submission_id: Id, url: api.Url = api.LOCAL_API) -> None:
    """Send a failed submission's message again, once, and print the new submission's id."""
    print(api.ask(url, "POST", "submissions", submission_id, "retry")["submissionId"])


def _summary(found: dict[str, Any]) -> str:
    reason = found.get("holdup") or found.get("error") or {}
    return f"{reason.get('message', '')} {reason.get('details', '')}".strip()


def _cause(cause: dict[str, Any]) -> str:
    if traceback := cause.get("traceback"):
        return str(traceback).rstrip()
    return f"{cause.get('model') or cause['type']}: {cause['message']}"
