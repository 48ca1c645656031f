"""What an authenticated request may do. These rules need no I/O."""

from dataclasses import dataclass
from typing import Literal

from flue_workers.access import Principal
from flue_workers.address import Address
from flue_workers.errors import Refusal
from flue_workers.ledger.instances.ownership import Requester

Credential = Literal["operator", "key", "token", "login"]


@dataclass(frozen=True)
class Access:
    principal: Principal
    credential: Credential
    #: The key or browser token that it came from.
    key_id: str | None = None
    #: Set for a token whose issuer reached its scope only as the owner. The token gets no further.
    only_own: bool = False

    @property
    def is_operator(self) -> bool:
        return self.credential == "operator" and self.principal.subject is None

    @property
    def is_back_end(self) -> bool:
        """Whether the credential is one that stays on a server, and may therefore vouch for a user."""
        return self.credential in ("operator", "key")

    @property
    def is_staff(self) -> bool:
        """True for the operator, a tenant's key and a staff login."""
        return self.principal.staff and self.credential != "token"

    @property
    def is_user(self) -> bool:
        """Whether it is a named user or a browser token, staff or not."""
        return self.principal.subject is not None or self.credential == "token"

    @property
    def is_customer(self) -> bool:
        """A browser token, or a user who is not staff. What they send is not trusted by default."""
        return self.is_user and not self.is_staff

    @property
    def name(self) -> str:
        """Who this is in the audit trail."""
        return self.principal.subject or self.key_id or self.credential

    @property
    def confined_to(self) -> Address | None:
        """The subtree outside which it reaches nothing, if there is one."""
        principal = self.principal
        reaches_more = self.credential != "token" and (principal.subject is not None or principal.staff)
        return None if reaches_more else self._scope

    def require(self, address: Address, *, write: bool) -> Requester:
        """Refuses what the credential alone rules out. The ledger checks the owner, by what this returns."""
        if (confines := self.confined_to) is not None and not confines.holds(address):
            raise forbidden("This credential is limited to another instance.")
        self._require_right(write)
        if self.credential == "token":
            return Requester(self.principal.subject, self.only_own, self.key_id)
        is_in_scope = (scope := self._scope) is not None and scope.holds(address)
        return Requester(self.principal.subject, only_own=self.is_customer and not is_in_scope)

    def require_tenant(self, *, write: bool) -> None:
        """For what concerns a whole tenant."""
        if self.confined_to is not None:
            raise forbidden("This credential is limited to one instance.")
        if self.is_customer:
            raise forbidden("This needs a tenant's key, or a user who is staff.")
        self._require_right(write)

    def require_operator(self) -> None:
        if not self.is_operator:
            raise forbidden("This needs the operator's token.")

    @property
    def _scope(self) -> Address | None:
        scope = self.principal.scope
        return None if scope is None else Address.parse(self.principal.tenant, scope)

    def _require_right(self, write: bool) -> None:
        if write and self.principal.readonly:
            raise forbidden("This credential can only read.")


def forbidden(message: str, details: str = "") -> Refusal:
    return Refusal(403, "forbidden", message, details)
