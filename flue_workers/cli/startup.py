"""The first steps of every server command."""

import gc
import time
from collections.abc import Iterator
from contextlib import contextmanager

from flue_workers import logs
from flue_workers.errors import SetupError
from flue_workers.settings import Settings

STORE_PATIENCE = 5


@contextmanager
def importing() -> Iterator[None]:
    """Spare imports the garbage collector, which takes a quarter of their time and finds little."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()  # Also keeps the modules' pages shared with forked children.
        gc.enable()


def load_settings(**options: object) -> Settings:
    """Read the settings and set up logging. Options that were given win over the environment."""
    given = {name: value for name, value in options.items() if value is not None}
    settings = Settings.load().model_copy(update=given)
    logs.configure(settings)
    return settings


def wait_for_stores(settings: Settings) -> None:
    """Check and migrate the stores, allowing for one that was started at the same moment."""
    from flue_workers.engine.startup import check_stores

    settings.store_urls()  # No wait will cure a missing URL.
    deadline = time.monotonic() + STORE_PATIENCE
    while True:
        try:
            return check_stores(settings)
        except SetupError:
            if time.monotonic() > deadline:
                raise
        time.sleep(0.25)
