"""Issuing and revoking credentials."""

from dataclasses import replace
from typing import Any, Literal

from fastapi import Response
from pydantic import ConfigDict, Field

from flue_api.auth.access import Access, forbidden
from flue_api.auth.targets import INSTANCE, AsCaller, AtInstance, guarded_router, stored_id
from flue_api.http.models import Wire
from flue_api.http.responses import json_response
from flue_workers.access import Principal, checked_tenant
from flue_workers.conversation.encoding import dumps, timestamp
from flue_workers.errors import Refusal, invalid_request
from flue_workers.ledger.cluster import keys

router = guarded_router("Access")

_MAX_CLAIMS_BYTES = 16 * 1024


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
    # A misspelt `subject` must not give a token that belongs to nobody.
    model_config = ConfigDict(extra="forbid")

    access: Literal["read", "write"] = "read"
    expires_in: float = Field(900, gt=0, le=86_400, description="Seconds.")
    subject: str | None = Field(None, description="The user that it is for. Needs a tenant's key.")
    claims: dict[str, Any] | None = Field(
        None, description="What is known of that user. Needs a tenant's key."
    )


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
    if issuer.credential == "token":
        raise forbidden("A browser token cannot issue another.")
    grant = replace(_holder(issuer, body), scope=target.address.path, readonly=body.access == "read")
    token, secret = await target.runtime.write(
        keys.create_token, grant, body.expires_in, issuer.key_id, only_own=target.requester.only_own
    )
    return json_response({"id": token.id, "token": secret, "expiresAt": timestamp(token.expires_at)}, 201)


def _holder(issuer: Access, body: TokenBody) -> Principal:
    """A login's token is that login's own. Only a back end may say whose a token is."""
    own = issuer.principal
    if not issuer.is_back_end:
        if body.subject not in (None, own.subject) or body.claims not in (None, own.claims):
            raise forbidden("A login's token has that login's subject and claims, and no others.")
        return own
    if own.subject is not None and body.subject not in (None, own.subject):
        raise invalid_request("`subject` differs from the Flue-Subject header.")
    if len(dumps(body.claims)) > _MAX_CLAIMS_BYTES:
        raise Refusal(413, "payload_too_large", f"`claims` is larger than {_MAX_CLAIMS_BYTES} bytes.")
    return Principal(tenant=own.tenant, subject=own.subject or body.subject, claims=body.claims or {})
