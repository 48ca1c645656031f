"""The probe as a product might have it: with a fallback model, ten tools and instrumentation."""

from collections.abc import Sequence
from datetime import date
from typing import Literal

from opentelemetry import trace
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter, SpanExportResult
from pydantic import BaseModel
from pydantic_ai import Agent, Tool
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.openai import OpenAIChatModel

from examples.probe import add, provider
from flue_workers import App

_RECORDS = ("orders", "invoices", "refunds", "tickets", "shipments", "contacts", "notes", "plans", "coupons")


class _Discard(SpanExporter):
    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        return SpanExportResult.SUCCESS


class Period(BaseModel):
    first: date
    last: date


async def search(
    words: str, period: Period | None = None, order: Literal["newest", "oldest"] = "newest", limit: int = 20
) -> list[str]:
    """Search one kind of the customer's records.

    Args:
        words: What the record must contain.
        period: When it must have been made.
        order: Which records come first.
        limit: The most to return.
    """
    return []


tracer_provider = TracerProvider()
tracer_provider.add_span_processor(BatchSpanProcessor(_Discard()))
trace.set_tracer_provider(tracer_provider)

probe = Agent(
    FallbackModel(*(OpenAIChatModel(name, provider=provider) for name in ("scripted", "spare"))),
    instructions="Do what the message says.",
    tools=[add, *(Tool(search, name=f"search_{name}") for name in _RECORDS)],
)
probe.instrument = True

app = App()
app.agent("probe", probe)
