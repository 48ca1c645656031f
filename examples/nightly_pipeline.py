"""A nightly pipeline: it classifies and extracts an inbox of documents, asks a person, and writes a report.

    MODEL=openai:gpt-6.1-sol INBOX=./inbox flue-workers dev examples/nightly_pipeline.py

It runs at two each night. To start it now, POST {"input": {}} to /agents/triage/today, and then
answer it by posting {"note": "..."} to /agents/triage/today/events/review.
"""

import os
from datetime import timedelta
from pathlib import Path
from typing import Literal

from pydantic import BaseModel
from pydantic_ai import Agent

from flue_workers import App, Instance, SubmissionFailed

MODEL = os.environ.get("MODEL") or "test"
INBOX = Path(os.environ.get("INBOX") or "inbox")


class Kind(BaseModel):
    kind: Literal["invoice", "other"]


class Invoice(BaseModel):
    supplier: str
    cents: int


class Report(BaseModel):
    documents: int
    failed: list[str]
    cents: int
    summary: str


app = App()
app.agent("classifier", Agent(MODEL, output_type=Kind, instructions="Say what kind of document this is."))
app.agent("extractor", Agent(MODEL, output_type=Invoice, instructions="Read this invoice."))
app.agent("writer", Agent(MODEL, instructions="Summarise these invoices in three sentences."))


def read_inbox(key: str) -> dict[str, str]:
    return {path.name: path.read_text(errors="replace") for path in sorted(INBOX.glob("*.txt"))}


@app.workflow("triage", cron="0 2 * * *", timezone="Europe/Paris")
async def triage(me: Instance) -> Report:
    documents = await me.step("fetch", read_inbox)
    kinds = await me.map("classifier", documents, concurrency=20)
    wanted = {name: text for name, text in documents.items() if kinds[name] == Kind(kind="invoice")}
    extracted = await me.map("extractor", wanted, concurrency=20)
    invoices = {name: each for name, each in extracted.items() if isinstance(each, Invoice)}
    failed = [name for name, each in (kinds | extracted).items() if isinstance(each, SubmissionFailed)]
    try:
        note = (await me.wait_for("review", timeout=timedelta(hours=12)))["note"]
    except TimeoutError:
        note = "Nobody reviewed these."
    summary = await me.ask("writer", "summary", {"invoices": invoices, "note": note})
    lines = [f"- {name}: {each.supplier}, {each.cents / 100:.2f}" for name, each in invoices.items()]
    await me.attach("\n".join([summary, "", *lines]), filename="report.md")
    cents = sum(each.cents for each in invoices.values())
    return Report(documents=len(documents), failed=failed, cents=cents, summary=summary)
