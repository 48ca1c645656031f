"""The app behind the front-end tests."""

from pydantic_ai import Agent, ModelRetry

from flue_workers import App, current
from tests.support.refunds import Verdict, add, model, refund

clerk = Agent(model)
clerk.tool_plain(add)
clerk.tool_plain(requires_approval=True)(refund)


@clerk.tool_plain
async def track() -> None:
    await current().emit("progress", {"done": 1})
    await current().emit("progress", {"done": 2})
    await current().emit("nothing", None)


@clerk.tool_plain
def boom() -> None:
    raise RuntimeError("secret")


@clerk.output_validator
def refuse_drafts(text: str) -> str:
    if "draft" in text:
        raise ModelRetry("Try again.")
    return text


app = App()
desk = app.agent("clerk", clerk)
app.agent("helper", clerk, parents=["clerk"])
app.agent("judge", Agent(model, output_type=Verdict, description="Scores an essay."))


@desk.gate
def keep_out(me, request):
    return request.name != "private"
