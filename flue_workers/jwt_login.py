"""A ready-made `app.authorize` hook for the JWTs that an identity provider signs."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from flue_workers.access import DEFAULT_TENANT, Principal
from flue_workers.refusals import unauthorized

if TYPE_CHECKING:
    from starlette.requests import HTTPConnection

#: A claim's name, or a function that works the value out from all of the claims.
Claim = str | Callable[[Mapping[str, Any]], Any]

#: These describe the token and not the user. Kept, they would make each refreshed token another caller.
_ABOUT_THE_TOKEN = ("iss", "aud", "exp", "nbf", "iat", "jti")
_CLOCK_SKEW = 30


class JwtLogin:
    """Admits a bearer JWT that a key at `jwks_url` has signed, until it expires.

    `subject`, `tenant` and `staff` name the claims that hold those. `claims` names the ones to keep for
    `me.caller.claims`, which by default is all that are about the user. A socket may send `?token=`.
    """

    def __init__(
        self,
        jwks_url: str,
        *,
        issuer: str,
        audience: str | Sequence[str],
        subject: Claim = "sub",
        tenant: Claim | None = None,
        staff: Claim | None = None,
        claims: Sequence[str] | None = None,
    ) -> None:
        if not issuer or not audience:
            raise ValueError(
                "JwtLogin needs an issuer and an audience, or it would admit other apps' tokens."
            )
        if not jwks_url.startswith(("https://", "http://")):
            raise ValueError(f"JwtLogin needs the http(s) URL of a JWKS document, not {jwks_url!r}.")
        self._jwks_url, self._issuer, self._audience = jwks_url, issuer, audience
        self._subject, self._tenant, self._staff = subject, tenant, staff
        self._kept = [claims] if isinstance(claims, str) else claims

    def __call__(self, connection: "HTTPConnection") -> Principal | None:
        if not (token := _token_of(connection)):
            return None
        # Imported here because every process imports the app, and only the API needs cryptography.
        from flue_workers import jwks

        found = jwks.verify(token, self._jwks_url, self._issuer, self._audience, leeway=_CLOCK_SKEW)
        kept = found.keys() - _ABOUT_THE_TOKEN if self._kept is None else self._kept
        return Principal(
            tenant=DEFAULT_TENANT if self._tenant is None else _required(found, self._tenant, "tenant"),
            subject=_required(found, self._subject, "subject"),
            claims={name: value for name, value in found.items() if name in kept},
            staff=self._staff is not None and _value(found, self._staff) is True,
            expires_at=float(found["exp"]),
        )


def _token_of(connection: "HTTPConnection") -> str:
    scheme, _, value = connection.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return value.strip()
    return connection.query_params.get("token", "") if connection.scope["type"] == "websocket" else ""


def _value(claims: Mapping[str, Any], claim: Claim) -> Any:
    return claims.get(claim) if isinstance(claim, str) else claim(claims)


def _required(claims: Mapping[str, Any], claim: Claim, role: str) -> str:
    """Without a subject the principal would reach the whole tenant, so a missing one is refused."""
    if type(value := _value(claims, claim)) not in (str, int) or value == "":
        raise unauthorized(f"The token names no {role}.")
    return str(value)
