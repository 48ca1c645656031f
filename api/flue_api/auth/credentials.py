"""Who a request acts for, and for how long."""

import asyncio
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection

from flue_api.auth.access import Access, forbidden
from flue_api.auth.origins import require_known_origin, require_local
from flue_workers.access import DEFAULT_TENANT, Principal, checked_tenant
from flue_workers.conversation.encoding import jsonable
from flue_workers.definition import Handler
from flue_workers.engine.calling import call
from flue_workers.engine.periodic import Periodic
from flue_workers.engine.runtime import Runtime
from flue_workers.errors import Refusal
from flue_workers.ledger.cluster import keys
from flue_workers.refusals import unauthorized

_CHECK_EVERY = 1.0


class Credentials:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        token = runtime.settings.token
        self._token = token.get_secret_value().strip().encode() if token else None
        #: The key or token behind each open stream and socket, by the callback that ends it.
        self._in_use: dict[Callable[[], None], str] = {}
        self._checks = Periodic(self._check_revocations, _CHECK_EVERY, needed=lambda: self._in_use)

    async def authenticate(self, connection: HTTPConnection) -> Access:
        access, subject = await self._identify(connection), connection.headers.get("flue-subject")
        return access if subject is None else _acting_for(access, subject)

    @contextmanager
    def until_lapsed(self, access: Access, on_lapse: Callable[[], None]) -> Iterator[None]:
        """Call `on_lapse` if the credential expires or is revoked during the block."""
        expires_at, timer = access.principal.expires_at, None
        if expires_at is not None:
            timer = asyncio.get_running_loop().call_later(expires_at - time.time(), on_lapse)
        if access.key_id is not None:
            self._in_use[on_lapse] = access.key_id
            self._checks.ensure()
        try:
            yield
        finally:
            self._in_use.pop(on_lapse, None)
            if timer is not None:
                timer.cancel()

    async def close(self) -> None:
        await self._checks.close()

    async def _identify(self, connection: HTTPConnection) -> Access:
        secret, authorizer = _presented_secret(connection), self._runtime.app.authorizer
        needs_no_credential = self._token is None and authorizer is None
        if needs_no_credential:
            require_local(connection)
            require_known_origin(connection, self._runtime.settings.cors_origins)
        if self._token and secrets.compare_digest(secret.encode(errors="replace"), self._token):
            return _operator_access(connection)
        if secret.startswith((keys.KEY_PREFIX, keys.TOKEN_PREFIX)):
            if key := await self._runtime.read(keys.find, secret):
                return Access(key.grant, "key" if key.grant.scope is None else "token", key.id, key.only_own)
        elif needs_no_credential:
            return _operator_access(connection)
        elif authorizer is not None and (principal := await _run_login_hook(authorizer, connection)):
            # A hook may go by a cookie, which a browser also sends for other sites' pages.
            require_known_origin(connection, self._runtime.settings.cors_origins)
            if principal.expires_at is None or principal.expires_at > time.time():
                return Access(principal, "login")
        message = "The credential is missing, wrong, expired or revoked."
        raise unauthorized(message, "Send `Authorization: Bearer <token>`.")

    async def _check_revocations(self) -> None:
        in_use = dict(self._in_use)
        valid = await self._runtime.read(keys.still_valid, list(set(in_use.values())))
        for on_lapse, key_id in in_use.items():
            if key_id not in valid and on_lapse in self._in_use:
                del self._in_use[on_lapse]
                on_lapse()


async def _run_login_hook(authorizer: Handler, connection: HTTPConnection) -> Principal | None:
    try:
        answer = await call(authorizer, connection)
    except HTTPException as error:
        # A team's login code is often a FastAPI dependency, which refuses by raising.
        kind = "unauthorized" if error.status_code == 401 else "forbidden"
        raise Refusal(error.status_code, kind, str(error.detail), headers=dict(error.headers or {})) from None
    if answer and not isinstance(answer, Principal):
        raise TypeError(f"The authorize hook must return a Principal or None, not {type(answer).__name__}.")
    # Claims are stored as JSON, so hooks and handlers see them in the form that tools will.
    return replace(answer, claims=jsonable(dict(answer.claims))) if answer else None


def _acting_for(access: Access, header: str) -> Access:
    """A back end that names a user gets that user's reach, and no more."""
    if not access.is_back_end:
        raise forbidden("Only a tenant's key or the operator's token may send Flue-Subject.")
    # Starlette decodes headers as Latin-1. Bytes that are not UTF-8 become surrogates, which are refused.
    subject = header.encode("latin-1").decode(errors="surrogateescape")
    return replace(access, principal=Principal(tenant=access.principal.tenant, subject=subject))


def _presented_secret(connection: HTTPConnection) -> str:
    scheme, _, value = connection.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return value.strip()
    # URLs end up in logs, so over HTTP they may carry only a short-lived token, as an <img> needs to.
    token = connection.query_params.get("token", "")
    return token if connection.scope["type"] == "websocket" or token.startswith(keys.TOKEN_PREFIX) else ""


def _operator_access(connection: HTTPConnection) -> Access:
    """The operator may act in any tenant."""
    tenant = connection.headers.get("flue-tenant") or connection.query_params.get("tenant") or DEFAULT_TENANT
    return Access(Principal(tenant=checked_tenant(tenant), staff=True), "operator")
