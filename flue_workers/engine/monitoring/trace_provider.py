"""The OpenTelemetry SDK, set up so that a crash leaves no span without its parent. Needs the `otel` extra."""

import os
import threading

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import SERVICE_NAME, Resource
from opentelemetry.sdk.trace import ReadableSpan, Span, SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from pydantic_ai import Agent
from pydantic_ai.models.instrumented import InstrumentationSettings

from flue_workers.engine.monitoring.tracing import ATTEMPT

#: Past this many, an attempt's spans are sent at once: possible orphans are better than unbounded memory.
_MOST_HELD = 1000


class ParentsFirst(SpanProcessor):
    """Holds an attempt's spans until the attempt's own has ended, so that a kill takes all or none."""

    def __init__(self, sender: SpanProcessor) -> None:
        self._sender = sender
        #: For each open span in an attempt, the list that the whole attempt's ended spans wait in.
        self._held: dict[int, list[ReadableSpan]] = {}
        self._open_attempts: set[int] = set()
        self._lock = threading.Lock()

    def on_start(self, span: Span, parent_context: Context | None = None) -> None:
        with self._lock:
            if span.name == ATTEMPT:
                held = self._held[span.context.span_id] = []
                self._open_attempts.add(id(held))
            elif span.parent is not None and span.parent.span_id in self._held:
                self._held[span.context.span_id] = self._held[span.parent.span_id]

    def on_end(self, span: ReadableSpan) -> None:
        with self._lock:
            held, due = self._held.pop(span.context.span_id, None), [span]
            if held is not None and span.name == ATTEMPT:
                self._open_attempts.discard(id(held))
                due += reversed(held)
            elif held is not None and id(held) in self._open_attempts and len(held) < _MOST_HELD:
                held.append(due.pop())
        for each in due:
            self._sender.on_end(each)

    def force_flush(self, timeout_millis: int = 30_000) -> bool:
        return self._sender.force_flush(timeout_millis)

    def shutdown(self) -> None:
        self._sender.shutdown()


def install(*, with_content: bool) -> None:
    resource = Resource.create()
    if str(resource.attributes[SERVICE_NAME]).startswith("unknown_service"):
        resource = resource.merge(Resource({SERVICE_NAME: "flue-workers"}))
    provider = TracerProvider(resource=resource.merge(Resource({"process.pid": os.getpid()})))
    provider.add_span_processor(ParentsFirst(BatchSpanProcessor(OTLPSpanExporter())))
    trace.set_tracer_provider(provider)
    Agent.instrument_all(InstrumentationSettings(include_content=with_content, include_binary_content=False))
