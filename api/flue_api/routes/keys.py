"""Issuing and revoking credentials."""

import time
from typing import Literal

from fastapi import Response
from pydantic import Field

from flue_api.auth.credentials import forbidden
from flue_api.auth.targets import INSTANCE, AsCaller, AtInstance, guarded_router, stored_id
from flue_api.http.models import Wire
from flue_api.http.responses import json_response
from flue_workers.access import Principal, checked_tenant
from flue_workers.conversation.encoding import timestamp
from flue_workers.errors import Refusal
from flue_workers.ledger.cluster import keys

router = guarded_router("Access")


class KeyBody(Wire):
    tenant: str


class KeySummary(Wire):
    id: str
    tenant: str
    created_at: str


class NewKey(KeySummary):
    key: str = Field(description="Shown only now.")


class Keys(Wire):
    keys: list[KeySummary]


class Revoked(Wire):
    revoked: Literal[True]


class TokenBody(Wire):
    access: Literal["read", "write"] = "read"
    expires_in: float = Field(900, gt=0, le=86_400, description="Seconds.")


class NewToken(Wire):
    id: str
    token: str
    expires_at: str


def _summary(key: keys.Key) -> dict[str, str]:
    return {"id": key.id, "tenant": key.tenant, "createdAt": timestamp(key.created_at)}


@router.post("/admin/keys", status_code=201, response_model=NewKey)
async def create_key(caller: AsCaller, body: KeyBody) -> Response:
    """Make an API key for a tenant. Needs the operator's token."""
    caller.access.require_operator()
    key, secret = await caller.runtime.write(keys.create_key, checked_tenant(body.tenant))
    return json_response(_summary(key) | {"key": secret}, 201)


@router.get("/admin/keys", response_model=Keys)
async def list_keys(caller: AsCaller) -> Response:
    caller.access.require_operator()
    return json_response({"keys": [_summary(key) for key in await caller.runtime.read(keys.all_keys)]})


@router.delete("/admin/keys/{key_id}", response_model=Revoked)
async def revoke_key(caller: AsCaller, key_id: str) -> Response:
    """Revoke a key and the tokens that it issued, or one token. Their open streams and sockets end."""
    caller.access.require_operator()
    if not await caller.runtime.write(keys.revoke, stored_id(key_id)):
        raise Refusal(404, "key_not_found", "There is no such key.")
    return json_response({"revoked": True})


@router.post(INSTANCE + "/tokens", status_code=201, response_model=NewToken)
async def create_token(target: AtInstance, body: TokenBody | None = None) -> Response:
    """Make a short-lived token for a browser, limited to this instance and its subtree."""
    body, issuer = body or TokenBody(), target.access
    if issuer.key_id is not None and issuer.principal.scope is not None:
        raise forbidden("A browser token cannot issue another.")
    lifetime = min(body.expires_in, (issuer.principal.expires_at or float("inf")) - time.time())
    grant = Principal(tenant=target.address.tenant, scope=target.address.path, readonly=body.access == "read")
    token, secret = await target.runtime.write(keys.create_token, grant, lifetime, issuer.key_id)
    return json_response({"id": token.id, "token": secret, "expiresAt": timestamp(token.expires_at)}, 201)
