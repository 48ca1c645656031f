import sys
from typing import Annotated

import typer

from flue_workers.access import checked_tenant
from flue_workers.cli.operator_api import AsJson, print_table
from flue_workers.errors import SetupError

keys = typer.Typer(
    help="Make, list and revoke tenants' API keys, straight in the ledger.", no_args_is_help=True
)


@keys.command()
def create(tenant: str) -> None:
    """Print a new key for the tenant. It cannot be shown again."""
    from flue_workers.cli.stored_data import run_verb
    from flue_workers.ledger.cluster.keys import create_key

    key, secret = run_verb(lambda tx: create_key(tx, checked_tenant(tenant)))
    print(f"Made {key.id} for {tenant}. Keep it now: only its hash is stored.", file=sys.stderr)
    print(secret)


@keys.command("list")
def list_keys(as_json: AsJson = False) -> None:
    """List the keys, without their secrets."""
    from flue_workers.cli.stored_data import run_verb
    from flue_workers.conversation.encoding import timestamp
    from flue_workers.ledger.cluster.keys import all_keys

    rows = [
        {"id": key.id, "tenant": key.tenant, "createdAt": timestamp(key.created_at)}
        for key in run_verb(all_keys)
    ]
    print_table(rows, {"ID": "id", "TENANT": "tenant", "CREATED": "createdAt"}, as_json=as_json)


@keys.command()
def revoke(key_id: Annotated[str, typer.Argument(metavar="ID")]) -> None:
    """Revoke a key and the browser tokens that it issued. Their open streams and sockets end."""
    from flue_workers.cli.stored_data import run_verb
    from flue_workers.ledger.cluster import keys as stored

    if not (key_id.isprintable() and run_verb(lambda tx: stored.revoke(tx, key_id))):
        raise SetupError("There is no key with that id. `flue-workers keys list` shows the ids.")
    print(f"Revoked {key_id}.")
