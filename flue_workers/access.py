"""Who a request acts for."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from flue_workers.address import is_storable
from flue_workers.errors import invalid_request

DEFAULT_TENANT = "default"
_LONGEST_SUBJECT = 256
_TENANT = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.:@|+=-]{0,127}")


def checked_tenant(tenant: str) -> str:
    if not isinstance(tenant, str) or not _TENANT.fullmatch(tenant):
        raise invalid_request("A tenant's name is 1-128 letters, digits or any of _.:@|+=- after the first.")
    return tenant


def checked_subject(subject: str) -> str:
    if not (isinstance(subject, str) and 0 < len(subject) <= _LONGEST_SUBJECT and is_storable(subject)):
        raise invalid_request(f"A subject is 1-{_LONGEST_SUBJECT} characters of text, without NUL.")
    return subject


@dataclass(frozen=True)
class Caller:
    """The user on whose behalf code runs. With no `subject`, that is nobody in particular."""

    subject: str | None = None
    claims: Mapping[str, Any] = field(default_factory=dict, hash=False)


NOBODY = Caller()


@dataclass(frozen=True, kw_only=True)
class Principal:
    """Who holds a credential, and what it allows. An `@app.authorize` hook returns one."""

    tenant: str = DEFAULT_TENANT
    #: The user's id. A user owns the root instances that they create, and reaches only those and `scope`.
    subject: str | None = None
    #: What the login knows of the user, such as a role. It is stored as JSON with each of their messages.
    claims: Mapping[str, Any] = field(default_factory=dict, hash=False)
    #: Lets a user reach the whole tenant.
    staff: bool = False
    #: An instance's path, such as `/agents/support/42`, with its subtree. With no `subject`, it is all
    #: that the principal reaches.
    scope: str | None = None
    readonly: bool = False
    #: Unix time at which open streams and sockets end.
    expires_at: float | None = None

    def __post_init__(self) -> None:
        checked_tenant(self.tenant)
        # A user table's key is often a number or a UUID.
        if isinstance(self.subject, int | UUID):
            object.__setattr__(self, "subject", str(self.subject))
        if self.subject is not None:
            checked_subject(self.subject)
        if not isinstance(self.staff, bool):
            raise TypeError(f"staff is True or False, not {self.staff!r}.")

    @property
    def caller(self) -> Caller:
        return Caller(self.subject, self.claims)
