"""A support copilot to put in front of customers, who sign in with your identity provider.

    export JWKS_URL=https://login.example.com/.well-known/jwks.json JWT_ISSUER=https://login.example.com/
    flue-workers dev examples/copilot.py

The page sends its user's JWT, for the audience "copilot", and says what is on screen:

    curl localhost:8000/agents/copilot/first -H "Authorization: Bearer $JWT" \\
      --json '{"kind": "user", "body": "Refund this, please.", "context": {"order": "A-100"}}'
"""

import csv
import io
import os
import sqlite3
from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass
from html import escape
from typing import Annotated, Any

from pydantic import BaseModel, Field
from pydantic_ai import Agent, ModelRetry, RunContext

from flue_workers import Answer, App, ApprovalRequest, Instance, JwtLogin, Principal, current

ORDERS: dict[str, dict[str, Any]] = {
    "A-100": {"customer": "ada", "item": "kettle", "cents": 4900},
    "A-101": {"customer": "grace", "item": "toaster", "cents": 3500},
}


class Page(BaseModel):
    """What the browser says is on screen. The customer can write anything here."""

    order: str | None = Field(None, pattern=r"^[A-Z]-[0-9]{1,9}$")


@dataclass
class Visit:
    customer: str | None
    page: Page


assistant = Agent(
    os.environ.get("MODEL") or "openai:gpt-6.1-sol",
    deps_type=Visit,
    defer_model_check=True,  # So that tests can import this file without a provider's key.
    instructions="You help a shop's customers. A manager decides on each refund.",
)

app = App()
app.authorize(
    JwtLogin(
        os.environ["JWKS_URL"],
        issuer=os.environ["JWT_ISSUER"],
        audience="copilot",
        claims=["role"],
        staff=lambda claims: claims.get("role") in ("support", "manager"),
    )
)
copilot = app.agent(
    "copilot", assistant, context_type=Page, deps=lambda me: Visit(me.caller.subject, me.context or Page())
)


@copilot.may_answer
async def managers_only(me: Instance, caller: Principal, request: ApprovalRequest, answer: Answer) -> bool:
    """A customer may withdraw their own request. Only a manager may grant one, and never their own."""
    if caller.subject == request.asked_by:
        return request.kind == "approval" and not answer.approved
    return caller.claims.get("role") == "manager"


@assistant.instructions
def on_screen(ctx: RunContext[Visit]) -> str:
    return f"The customer is looking at order {order}." if (order := ctx.deps.page.order) else ""


def own_order(visit: Visit, number: str) -> dict[str, Any]:
    """The login says who is asking. The page and the model only say which order they mean."""
    if number not in ORDERS or ORDERS[number]["customer"] != visit.customer:
        raise ModelRetry(f"This customer has no order {number!r}.")
    return ORDERS[number]


def pay(order: str, cents: int) -> int:
    """Stands in for a payment provider that refunds an order once. Returns what it has refunded."""
    with closing(sqlite3.connect(os.environ.get("PAYMENTS") or "payments.db")) as provider, provider:
        provider.execute("CREATE TABLE IF NOT EXISTS refunds (order_id TEXT PRIMARY KEY, cents)")
        provider.execute("INSERT OR IGNORE INTO refunds VALUES (?, ?)", (order, cents))
        return int(provider.execute("SELECT cents FROM refunds WHERE order_id = ?", (order,)).fetchone()[0])


@assistant.tool(metadata={"on_interrupt": "rerun"})
def look_up(ctx: RunContext[Visit], order: str) -> dict[str, Any]:
    """Find one of the customer's orders by its number, such as A-100."""
    return own_order(ctx.deps, order)


@assistant.tool(requires_approval=True, metadata={"on_interrupt": "rerun"})
def refund(ctx: RunContext[Visit], order: str, cents: Annotated[int, Field(gt=0)]) -> str:
    """Refund an order, in full or in part. An order can be refunded once."""
    if cents > (paid := own_order(ctx.deps, order)["cents"]):
        raise ModelRetry(f"Only {paid} cents were paid for {order}.")
    return f"{order} has been refunded {pay(order, cents)} cents."


@assistant.tool_plain(metadata={"on_interrupt": "rerun"})
async def chart(filename: str, label_column: str, value_column: str) -> dict[str, float]:
    """Total one column of an uploaded CSV file by another, and give the customer a bar chart to download."""
    me, totals = current(), defaultdict[str, float](float)
    if not (uploads := [file for file in await me.attachments() if file.filename == filename]):
        raise ModelRetry(f"No file named {filename!r} has been uploaded.")
    try:
        text = (await me.read_attachment(uploads[-1].id)).decode("utf-8-sig")
        for row in csv.DictReader(io.StringIO(text, newline="")):
            totals[row[label_column]] += float(row[value_column])
    except (KeyError, TypeError, ValueError, csv.Error) as error:
        raise ModelRetry(f"It takes comma-separated UTF-8 with those columns: {error!r}") from None
    await me.attach(bar_chart(totals).encode(), filename="chart.svg", media_type="image/svg+xml")
    return totals


def bar_chart(totals: dict[str, float]) -> str:
    scale = 400 / (max(map(abs, totals.values()), default=0) or 1)
    bars = "".join(
        f'<text y="{30 * row + 20}">{escape(label)}: {total:g}</text>'
        f'<rect x="200" y="{30 * row + 5}" width="{abs(total) * scale:.0f}" height="20" fill="teal"/>'
        for row, (label, total) in enumerate(totals.items())
    )
    return f'<svg xmlns="http://www.w3.org/2000/svg" width="600" height="{30 * len(totals)}">{bars}</svg>'
