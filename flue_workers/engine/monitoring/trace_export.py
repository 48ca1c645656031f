"""Exports traces over OTLP, if the standard OTEL_* variables ask for it."""

import asyncio
import os
from functools import cache
from importlib.util import find_spec

from opentelemetry import trace

from flue_workers.errors import SetupError

_FLUSH_MILLISECONDS = 3000


def is_wanted() -> bool:
    """Raises `SetupError` if traces are asked for and cannot be sent."""
    exporter = _variable("TRACES_EXPORTER")
    endpoint = _variable("EXPORTER_OTLP_TRACES_ENDPOINT") or _variable("EXPORTER_OTLP_ENDPOINT")
    if _variable("SDK_DISABLED") == "true" or not (exporter == "otlp" or (endpoint and not exporter)):
        return False
    if not isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
        return False  # The app has a provider of its own, or this process is already set up.
    protocol = _variable("EXPORTER_OTLP_TRACES_PROTOCOL") or _variable("EXPORTER_OTLP_PROTOCOL")
    if protocol not in ("", "http/protobuf"):
        raise SetupError(
            "Traces are sent as http/protobuf. Set OTEL_EXPORTER_OTLP_PROTOCOL to that, with the "
            "collector's HTTP port, or set OTEL_TRACES_EXPORTER=none."
        )
    if not _is_installed():
        raise SetupError(
            "OTEL_* variables ask for traces. Install flue-workers with its `otel` extra, "
            "or set OTEL_TRACES_EXPORTER=none."
        )
    return True


def start() -> None:
    """Call it after any fork: the exporter has a thread and a connection."""
    if is_wanted():
        from flue_workers.engine.monitoring.trace_provider import install

        install(with_content=_variable("INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT") == "true")


async def flush() -> None:
    """A pool process exits without running `atexit` hooks."""
    if force_flush := getattr(trace.get_tracer_provider(), "force_flush", None):
        await asyncio.to_thread(force_flush, _FLUSH_MILLISECONDS)


def _variable(name: str) -> str:
    return os.environ.get(f"OTEL_{name}", "").strip().lower()


@cache
def _is_installed() -> bool:
    try:
        return all(map(find_spec, ("opentelemetry.sdk.trace", "opentelemetry.exporter.otlp.proto.http")))
    except ModuleNotFoundError:
        return False
