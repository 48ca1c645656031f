"""Celery's worker, made quiet, with shutdown signals that reach the pool at once."""

import logging
import signal
import warnings
from types import FrameType
from typing import Any

from celery.apps.worker import Worker, install_cry_handler  # type: ignore[attr-defined]
from celery.exceptions import SecurityWarning
from kombu.utils.url import maybe_sanitize_url

from flue_workers.pool.asyncio_pool.pool import AsyncioPool
from flue_workers.pool.asyncio_pool.zygote_process import GROUP_SIGNALS

CHATTY_LOGGERS = ("celery.app.trace", "celery.worker.strategy", "celery.beat")


class AsyncioWorker(Worker):
    pool: AsyncioPool  # type: ignore[assignment]
    hostname: str
    _interrupted = False

    def __init__(self, **options: Any) -> None:
        options.update(quiet=True, without_mingle=True, without_gossip=True)
        super().__init__(**options)

    def on_before_init(self, *args: Any, **kwargs: Any) -> None:
        with warnings.catch_warnings():
            # Celery warns at length about running as root, which is usual in containers.
            warnings.simplefilter("ignore", SecurityWarning)
            super().on_before_init(*args, **kwargs)

    def setup_logging(self, colorize: bool | None = None) -> Any:
        for name in CHATTY_LOGGERS:
            logging.getLogger(name).setLevel(logging.WARNING)
        already_set_up = bool(logging.getLogger().handlers)
        return already_set_up or super().setup_logging(colorize)

    def stats(self) -> dict[str, Any]:
        stats: dict[str, Any] = super().stats()
        # For a Unix socket, the "host name" is the whole URL with its password.
        if isinstance(broker := stats.get("broker"), dict):
            broker["hostname"] = maybe_sanitize_url(broker["hostname"])
            # These hold the Sentinels' password.
            options = broker.get("transport_options") or {}
            broker["transport_options"] = {
                name: options[name] for name in options if name != "sentinel_kwargs"
            }
        return stats

    def install_platform_tweaks(self, worker: Any) -> None:
        """Celery's handlers only set a flag, which a consumer that waits for its broker is slow to see."""
        if self.app.IS_macOS:
            self.macOS_proxy_detection_workaround()
        for number in GROUP_SIGNALS:
            signal.signal(number, self._on_signal)
        install_cry_handler()

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        second_ctrl_c = number == signal.SIGINT and self._interrupted
        self._interrupted |= number == signal.SIGINT
        self.pool.shut_down(cold=second_ctrl_c or number == signal.SIGQUIT)
