"""A refund desk: it looks an order up, waits for a person's approval, pays once, and follows up.

    MODEL=openai:gpt-6.1-sol flue-workers dev examples/refund_desk.py
    flue-workers chat http://127.0.0.1:8000/agents/refunds/ada

Then say "My kettle, order A-100, arrived broken."
"""

import os
import sqlite3
from contextlib import closing
from datetime import timedelta
from typing import Any

from pydantic_ai import Agent, ModelRetry

from flue_workers import App, Instance, current

ORDERS: dict[str, dict[str, Any]] = {
    "A-100": {"item": "kettle", "cents": 4900},
    "A-101": {"item": "toaster", "cents": 3500},
}
FOLLOW_UP_AFTER = timedelta(days=3)


def pay(order: str, cents: int, idempotency_key: str) -> str:
    """Stands in for a payment provider, which makes one payment for each key however often it is asked."""
    with closing(sqlite3.connect(os.environ.get("PAYMENTS", "payments.db"))) as provider, provider:
        provider.execute("CREATE TABLE IF NOT EXISTS payments (key TEXT PRIMARY KEY, order_id, cents)")
        provider.execute("INSERT OR IGNORE INTO payments VALUES (?, ?, ?)", (idempotency_key, order, cents))
    return f"pay_{idempotency_key[:8]}"


clerk = Agent(
    os.environ.get("MODEL") or "openai:gpt-6.1-sol",
    defer_model_check=True,  # So that tests can import this file without a provider's key.
    instructions="You handle refunds. Look the order up first, and never refund more than was paid.",
)

app = App()
desk = app.agent(
    "refunds",
    clerk,
    state={"refunds": {}},
    max_tokens=50_000,
    approval_timeout=timedelta(days=7).total_seconds(),
)


def find(order: str) -> dict[str, Any]:
    if order not in ORDERS:
        raise ModelRetry(f"There is no order {order!r}.")
    return ORDERS[order]


# It only reads, so a call that a crash cut off can run again.
@clerk.tool_plain(metadata={"on_interrupt": "rerun"})
def look_up(order: str) -> dict[str, Any]:
    """Find an order by its number, such as A-100."""
    return find(order) | {"refund": current().state["refunds"].get(order)}


# This may run again too: a finished step gives its stored result, and a cut-off one gets the same key.
@clerk.tool_plain(requires_approval=True, sequential=True, metadata={"on_interrupt": "rerun"})
async def refund(order: str, cents: int) -> str:
    """Refund an order, in full or in part. An order can be refunded once."""
    me, paid = current(), find(order)["cents"]
    if not 0 < cents <= paid:
        raise ModelRetry(f"A refund for {order} is between 1 and {paid} cents.")
    # A step too, or a rerun would find its own refund and skip the follow-up.
    if await me.step("check", lambda _: order in me.state["refunds"]):
        return f"{order} has already been refunded."

    payment = await me.step("pay", lambda key: pay(order, cents, idempotency_key=key))
    async with me.edit_state() as state:
        state["refunds"][order] = {"payment": payment, "cents": cents}
    await me.schedule(follow_up, order, delay=FOLLOW_UP_AFTER)
    return f"Refunded {cents} cents as {payment}."


@desk.callback
async def follow_up(me: Instance, order: str) -> None:
    await me.submit(f"(Reminder) Ask the customer whether the refund for {order} has arrived.")
