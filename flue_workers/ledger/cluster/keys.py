"""Tenants' API keys and short-lived browser tokens. Only a hash of each secret is stored."""

import hashlib
import secrets
from dataclasses import dataclass, fields

from sqlalchemy import bindparam, select

from flue_workers.access import Principal
from flue_workers.ids import new_id
from flue_workers.ledger.db.query import NOW, Query
from flue_workers.ledger.db.transaction import Row, Transaction
from flue_workers.ledger.schema import api_keys

KEY_PREFIX = "flk_"
TOKEN_PREFIX = "flt_"


@dataclass(frozen=True)
class Key:
    id: str
    tenant: str
    created_at: float
    #: Set for a browser token, and for nothing else.
    scope: str | None
    readonly: bool
    expires_at: float | None


_IS_VALID = api_keys.c.expires_at.is_(None) | (api_keys.c.expires_at > NOW)
_IS_KEY = api_keys.c.scope.is_(None)
_FIND = Query(select(api_keys).where(api_keys.c.secret_hash == bindparam("hash"), _IS_VALID))
_LIST = Query(select(api_keys).where(_IS_KEY).order_by(api_keys.c.id))
_VALID = Query(lambda flavour: select(api_keys.c.id).where(flavour.among(api_keys.c.id, "ids"), _IS_VALID))
_REVOKE = Query(api_keys.delete().where(api_keys.c.id == bindparam("id")).returning(api_keys.c.id))


def _key(row: Row) -> Key:
    return Key(*[row[field.name] for field in fields(Key)])


def _hashed(secret: str) -> str:
    # The secrets are 256 random bits, so a slow hash would add nothing.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _store(tx: Transaction, key: Key, prefix: str, issuer_id: str | None) -> tuple[Key, str]:
    secret = prefix + secrets.token_urlsafe(32)
    tx.insert(api_keys, **vars(key), secret_hash=_hashed(secret), issuer_id=issuer_id)
    return key, secret


def create_key(tx: Transaction, tenant: str) -> tuple[Key, str]:
    return _store(tx, Key(new_id("key"), tenant, tx.now, None, False, None), KEY_PREFIX, None)


def create_token(
    tx: Transaction, grant: Principal, lifetime: float, issuer_id: str | None
) -> tuple[Key, str]:
    """Revoking the key that issued it revokes it too."""
    token = Key(new_id("tok"), grant.tenant, tx.now, grant.scope, grant.readonly, tx.now + lifetime)
    return _store(tx, token, TOKEN_PREFIX, issuer_id)


def find(tx: Transaction, secret: str) -> Key | None:
    row = tx.row(_FIND, hash=_hashed(secret))
    return None if row is None else _key(row)


def all_keys(tx: Transaction) -> list[Key]:
    return [_key(row) for row in tx.rows(_LIST)]


def still_valid(tx: Transaction, ids: list[str]) -> set[str]:
    return {row["id"] for row in tx.rows(_VALID, ids=ids)}


def revoke(tx: Transaction, key_id: str) -> bool:
    return tx.row(_REVOKE, id=key_id) is not None
