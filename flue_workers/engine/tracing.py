"""Carries one OpenTelemetry trace from admission, through the ledger, to every attempt."""

from contextlib import AbstractContextManager

from opentelemetry import trace
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

_tracer = trace.get_tracer("flue_workers")
_propagator = TraceContextTextMapPropagator()


def span(name: str, parent: str | None, **attributes: str | int) -> AbstractContextManager[trace.Span]:
    """A span under the W3C `traceparent` given, or else under the current one."""
    context = _propagator.extract({"traceparent": parent}) if parent else None
    labelled = {f"flue.{key}": value for key, value in attributes.items()}
    return _tracer.start_as_current_span(name, context, attributes=labelled)


def traceparent() -> str | None:
    carrier: dict[str, str] = {}
    _propagator.inject(carrier)
    return carrier.get("traceparent")
