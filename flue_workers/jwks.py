"""Verifies JWTs against the keys that their issuer publishes."""

import logging
from collections.abc import Sequence
from functools import cache
from typing import Any

import jwt

from flue_workers.errors import Refusal
from flue_workers.refusals import unauthorized

log = logging.getLogger(__name__)

_FETCH_TIMEOUT = 5


class _KeySet(jwt.PyJWKClient):
    """Goes on with the keys that it last fetched while their server is down."""

    _last_fetched: Any = None

    def fetch_data(self) -> Any:
        try:
            self._last_fetched = super().fetch_data()
        except (jwt.PyJWTError, OSError, ValueError) as error:
            log.warning("The keys at %s cannot be fetched: %s", self.uri, error)
            if self._last_fetched is None:
                message = "The login's signing keys are not available."
                raise Refusal(503, "runtime_unavailable", message, headers={"Retry-After": "1"}) from None
        return self._last_fetched


@cache
def _key_set(url: str) -> _KeySet:
    return _KeySet(url, timeout=_FETCH_TIMEOUT)


def verify(
    token: str, jwks_url: str, issuer: str, audience: str | Sequence[str], *, leeway: float
) -> dict[str, Any]:
    """The token's claims. This may fetch the keys, so it blocks."""
    try:
        key = _key_set(jwks_url).get_signing_key_from_jwt(token)
        if key.key_type == "oct":
            raise jwt.InvalidKeyError("Its key is a shared secret, which anyone could read in the key set")
        # The key says which algorithm it is for. The token's own header is never trusted with that.
        return jwt.decode(
            token,
            key,
            algorithms=[key.algorithm_name],
            issuer=issuer,
            audience=audience,
            leeway=leeway,
            options={"require": ["exp"]},
        )
    except jwt.PyJWTError as error:
        raise unauthorized("The token is not valid.", f"{str(error)[:200]}.") from None
