"""Every setting, read from `FLUE_*` environment variables."""

import math
import re
from ipaddress import ip_network
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, ValidationError, ValidationInfo
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from flue_workers.errors import SetupError

MEBIBYTE = 1024 * 1024
_SLOTS_PER_CONNECTION = 250
_SECRET_FORM = "whsec_ and then at least 24 random bytes in base64"

#: What a process does: an API replica, or a worker's pool process, control child or parent.
Role = Literal["api", "attempts", "control", "parent"]


def _split_commas(value: object) -> object:
    if isinstance(value, str):
        return [item.strip() for item in value.split(",") if item.strip()]
    return value


def _origins(values: list[str]) -> list[str]:
    origins = [value.rstrip("/").lower() for value in values]
    if not all(re.fullmatch(r"[a-z][a-z0-9+.-]*://[^/*]+", origin) for origin in origins):
        raise ValueError("list each origin in full, as in https://app.example.com")
    return origins


def _networks(values: list[str]) -> list[str]:
    return [str(ip_network(value, strict=False)) for value in values]


def _http_urls(urls: list[str]) -> list[str]:
    if not all(re.fullmatch(r"https?://\S+", url) and urlsplit(url).hostname for url in urls):
        raise ValueError("each URL needs http:// or https:// and a host")
    return list(dict.fromkeys(urls))


def _is_signing_secret(secret: SecretStr | None) -> bool:
    found = re.fullmatch(r"whsec_([A-Za-z0-9+/]{32,})={0,2}", secret.get_secret_value() if secret else "")
    return found is not None and len(found[1]) % 4 != 1


def _signing_secret(secret: SecretStr | None, info: ValidationInfo) -> SecretStr | None:
    if info.data.get("webhook_urls") and not _is_signing_secret(secret):
        raise ValueError(f"FLUE_WEBHOOK_URLS needs it: {_SECRET_FORM}")
    return secret


def _previous_secret(secret: SecretStr | None) -> SecretStr | None:
    if secret and not _is_signing_secret(secret):
        raise ValueError(f"it must be {_SECRET_FORM}")
    return secret


CommaList = Annotated[list[str], NoDecode, BeforeValidator(_split_commas)]
Seconds = Annotated[float, Field(gt=0)]
Count = Annotated[int, Field(gt=0)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="FLUE_", env_ignore_empty=True, str_strip_whitespace=True)

    # Stores
    database_url: str | None = Field(None, repr=False)
    database_connections: Count = 6
    redis_url: str | None = Field(None, repr=False)
    redis_prefix: str = "flue:"
    data_dir: Path = Path(".flue-workers")

    # Access
    token: SecretStr | None = None
    cors_origins: Annotated[CommaList, AfterValidator(_origins)] = []
    trusted_proxies: Annotated[CommaList, AfterValidator(_networks)] = ["127.0.0.1", "::1"]

    # Workers
    processes: Count | None = None
    slots: Count = 1000
    max_process_bytes: Count = 2048 * MEBIBYTE
    lease: Seconds = 3
    shutdown_grace: Seconds = 25
    hard_limit_grace: Seconds = 1
    stream_window: Seconds = 0.05

    # Limits
    max_body_bytes: Count = 32 * MEBIBYTE
    max_json_depth: Count = 64
    max_json_values: Count = 500_000
    max_attachments: Count = 32
    max_state_bytes: Count = MEBIBYTE
    max_tool_result_bytes: Count = 4 * MEBIBYTE
    max_queued_per_instance: Count = 1000
    max_queued_per_tenant: Count = 10_000
    tenant_concurrency: Count | None = None
    max_depth: Count = 4
    max_children: Count = 10_000
    max_delegations: Count = 64
    max_schedules: Count = 1000

    # Sockets
    max_frame_bytes: Count = 2 * MEBIBYTE
    max_frames_per_second: Count = 200
    max_socket_queue_bytes: Count = 8 * MEBIBYTE

    # Webhooks
    webhook_urls: Annotated[CommaList, AfterValidator(_http_urls)] = Field([], repr=False)
    webhook_secret: Annotated[SecretStr | None, AfterValidator(_signing_secret)] = None
    webhook_previous_secret: Annotated[SecretStr | None, AfterValidator(_previous_secret)] = None
    webhook_timeout: Seconds = 15

    # Retention
    retention_days: Seconds | None = None

    # Monitoring
    flower_url: str | None = None
    log_level: str = "INFO"
    log_format: Literal["text", "json"] | None = None

    @classmethod
    def load(cls) -> Self:
        try:
            return cls()
        except ValidationError as error:
            first = error.errors()[0]
            raise SetupError(f"FLUE_{str(first['loc'][0]).upper()} is not valid: {first['msg']}.") from None

    def connections_for(self, role: Role) -> int:
        """The defaults keep the Kubernetes manifests, at their largest, within PostgreSQL's usual 100."""
        if role == "parent":
            return 1
        if role == "api" or "database_connections" in self.model_fields_set:
            return self.database_connections
        return 2 if role == "control" else 1 + math.ceil(self.slots / _SLOTS_PER_CONNECTION)

    def required_database_url(self) -> str:
        if not self.database_url:
            raise SetupError("FLUE_DATABASE_URL is not set. Give it a postgresql:// or sqlite:/// URL.")
        return self.database_url

    def required_redis_url(self) -> str:
        if not self.redis_url:
            raise SetupError("FLUE_REDIS_URL is not set. Give it a redis://, rediss:// or unix:// URL.")
        return self.redis_url

    def store_urls(self) -> tuple[str, str]:
        """The ledger's URL and Redis's URL."""
        return self.required_database_url(), self.required_redis_url()
