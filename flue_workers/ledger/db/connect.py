"""Picks the database that a URL names."""

from pathlib import Path
from urllib.parse import urlsplit

from flue_workers.errors import SetupError
from flue_workers.ledger.db.database import Database
from flue_workers.ledger.db.postgresql import PostgreSQL
from flue_workers.ledger.db.sqlite import SQLite


def open_database(url: str, *, connections: int = 10, lease: float = 3) -> Database:
    scheme, _, rest = url.partition("://")
    # People paste SQLAlchemy URLs, which name a driver after a plus sign.
    match scheme.partition("+")[0]:
        case "postgresql" | "postgres":
            _check_port(url)
            return PostgreSQL(f"postgresql://{rest}", connections=connections, lease=lease)
        case "sqlite" if rest.startswith("/") and rest[1:] not in ("", ":memory:"):
            return SQLite(Path(rest[1:]).expanduser().absolute())
    raise SetupError("FLUE_DATABASE_URL must be postgresql://user:password@host/name or sqlite:///file.db.")


def _check_port(url: str) -> None:
    try:
        parts = urlsplit(url)
        if "," not in parts.netloc:
            _ = parts.port
    except ValueError:
        raise SetupError(
            "FLUE_DATABASE_URL is malformed. Check its port, and percent-encode any / ? # @ in its password."
        ) from None
