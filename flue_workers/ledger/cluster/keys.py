"""Tenants' API keys and short-lived browser tokens. Only a hash of each secret is stored."""

import hashlib
import math
import secrets
from dataclasses import dataclass

from sqlalchemy import bindparam, select

from flue_workers.access import Principal
from flue_workers.address import Address
from flue_workers.conversation.encoding import dumps, loads
from flue_workers.ids import new_id
from flue_workers.ledger.db.query import NOW, Query
from flue_workers.ledger.db.transaction import Row, Transaction
from flue_workers.ledger.schema import api_keys

KEY_PREFIX = "flk_"
TOKEN_PREFIX = "flt_"


@dataclass(frozen=True)
class Key:
    id: str
    created_at: float
    #: What it allows. A browser token has a `scope`, and a tenant's key has none.
    grant: Principal
    #: When the ledger stops honouring it, by the database's clock.
    expires_at: float | None = None
    #: For a token: it reaches its scope only where its subject is the owner.
    only_own: bool = False

    @property
    def tenant(self) -> str:
        return self.grant.tenant


_IS_VALID = api_keys.c.expires_at.is_(None) | (api_keys.c.expires_at > NOW)
_IS_KEY = api_keys.c.scope.is_(None)
_FIND = Query(select(api_keys).where(api_keys.c.secret_hash == bindparam("hash"), _IS_VALID))
_LIST = Query(select(api_keys).where(_IS_KEY).order_by(api_keys.c.id))
_VALID = Query(lambda flavour: select(api_keys.c.id).where(flavour.among(api_keys.c.id, "ids"), _IS_VALID))
_REVOKE = Query(api_keys.delete().where(api_keys.c.id == bindparam("id")).returning(api_keys.c.id))
_OF_TREE = Query(select(api_keys.c.id, api_keys.c.scope).where(api_keys.c.root_key == bindparam("key")))
_REVOKE_ALL = Query(lambda flavour: api_keys.delete().where(flavour.among(api_keys.c.id, "ids")))
_REVOKE_OF_USER = Query(
    api_keys.delete().where(
        api_keys.c.subject == bindparam("subject"), api_keys.c.tenant == bindparam("tenant")
    )
)


def _key(row: Row) -> Key:
    grant = Principal(
        tenant=row["tenant"],
        subject=row["subject"],
        claims=loads(row["claims"] or "{}"),
        staff=row["scope"] is None or bool(row["staff"]),
        scope=row["scope"],
        readonly=bool(row["readonly"]),
    )
    return Key(row["id"], row["created_at"], grant, row["expires_at"], bool(row["only_own"]))


def _hashed(secret: str) -> str:
    # The secrets are 256 random bits, so a slow hash would add nothing.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _store(tx: Transaction, key: Key, prefix: str, issuer_id: str | None) -> tuple[Key, str]:
    secret, grant = prefix + secrets.token_urlsafe(32), key.grant
    tx.insert(
        api_keys,
        id=key.id,
        secret_hash=_hashed(secret),
        issuer_id=issuer_id,
        created_at=key.created_at,
        expires_at=key.expires_at,
        only_own=key.only_own,
        tenant=grant.tenant,
        subject=grant.subject,
        claims=dumps(grant.claims) if grant.claims else None,
        staff=grant.staff,
        readonly=grant.readonly,
        scope=grant.scope,
        root_key=grant.scope and Address.parse(grant.tenant, grant.scope).lineage()[0].key,
    )
    return key, secret


def create_key(tx: Transaction, tenant: str) -> tuple[Key, str]:
    return _store(tx, Key(new_id("key"), tx.now, Principal(tenant=tenant, staff=True)), KEY_PREFIX, None)


def create_token(
    tx: Transaction, grant: Principal, lifetime: float, issuer_id: str | None, *, only_own: bool = False
) -> tuple[Key, str]:
    """It ends no later than `grant` does. Revoking the key that issued it revokes it too."""
    expires_at = min(tx.now + lifetime, grant.expires_at or math.inf)
    return _store(tx, Key(new_id("tok"), tx.now, grant, expires_at, only_own), TOKEN_PREFIX, issuer_id)


def find(tx: Transaction, secret: str) -> Key | None:
    row = tx.row(_FIND, hash=_hashed(secret))
    return None if row is None else _key(row)


def all_keys(tx: Transaction) -> list[Key]:
    return [_key(row) for row in tx.rows(_LIST)]


def still_valid(tx: Transaction, ids: list[str]) -> set[str]:
    return {row["id"] for row in tx.rows(_VALID, ids=ids)}


def revoke(tx: Transaction, key_id: str) -> bool:
    return tx.row(_REVOKE, id=key_id) is not None


def revoke_within(tx: Transaction, top: Address) -> None:
    """End the tokens for `top` and for any path under it, since each could create `top` again."""
    tokens = tx.rows(_OF_TREE, key=top.lineage()[0].key)
    if ids := [row["id"] for row in tokens if top.holds(Address.parse(top.tenant, row["scope"]))]:
        tx.rows(_REVOKE_ALL, ids=ids)


def revoke_of_user(tx: Transaction, tenant: str, subject: str) -> None:
    tx.rows(_REVOKE_OF_USER, tenant=tenant, subject=subject)
