"""Carries one OpenTelemetry trace from admission, through the ledger, to every attempt."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

ATTEMPT = "flue.attempt"

tracer = trace.get_tracer("flue_workers")
_propagator = TraceContextTextMapPropagator()
_admission: ContextVar[str | None] = ContextVar("admission", default=None)


def span(name: str, parent: str | None, **attributes: str | int) -> AbstractContextManager[trace.Span]:
    """A span under the W3C `traceparent` given, or else under the current one."""
    return tracer.start_as_current_span(name, context_of(parent), attributes=labelled(**attributes))


@contextmanager
def attempt_span(admission: str | None, **attributes: str | int) -> Iterator[None]:
    token = _admission.set(admission)
    try:
        with span(ATTEMPT, admission, **attributes):
            yield
    finally:
        _admission.reset(token)


def traceparent() -> str | None:
    """The parent for new work. In an attempt that is its admission, since a crash takes its own spans."""
    carrier: dict[str, str] = {}
    _propagator.inject(carrier)
    return _admission.get() or carrier.get("traceparent")


def context_of(parent: str | None) -> Context | None:
    return _propagator.extract({"traceparent": parent}) if parent else None


def labelled(**attributes: str | int) -> dict[str, str | int]:
    return {f"flue.{key}": value for key, value in attributes.items()}
