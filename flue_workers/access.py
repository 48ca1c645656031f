"""Who a request acts for."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from flue_workers.errors import invalid_request

DEFAULT_TENANT = "default"
_TENANT = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.:@|+=-]{0,127}")


def checked_tenant(tenant: str) -> str:
    if not isinstance(tenant, str) or not _TENANT.fullmatch(tenant):
        raise invalid_request("A tenant's name is 1-128 letters, digits or any of _.:@|+=- after the first.")
    return tenant


@dataclass(frozen=True)
class Caller:
    """The user on whose behalf code runs. With no `subject`, that is nobody in particular."""

    subject: str | None = None
    claims: Mapping[str, Any] = field(default_factory=dict)


NOBODY = Caller()


@dataclass(frozen=True, kw_only=True)
class Principal:
    """What a credential allows. An `@app.authorize` hook returns one."""

    tenant: str = DEFAULT_TENANT
    #: Limits access to this instance path and its subtree, such as `/agents/support/42`.
    scope: str | None = None
    readonly: bool = False
    #: Unix time at which open streams and sockets end.
    expires_at: float | None = None

    def __post_init__(self) -> None:
        checked_tenant(self.tenant)
