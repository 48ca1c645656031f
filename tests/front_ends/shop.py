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
async def chart() -> None:
    await current().attach(b"x,y", filename="sales [1].csv", media_type="text/csv")


@clerk.tool_plain
async def look() -> object:
    return {"context": current().context, "state": current().state}


@clerk.tool_plain
async def note(text: str) -> None:
    async with current().edit_state() as state:
        state["notes"].append(text)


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
guarded = app.agent("guarded", clerk)
app.agent("board", clerk, state={"notes": []})
app.agent("plain", Agent(model, instructions="Be kind.", model_settings={"top_p": 0.9, "max_tokens": 100}))
app.agent("judge", Agent(model, output_type=Verdict, description="Scores an essay."))


@app.workflow("double")
async def double(me, verdict: Verdict) -> Verdict:
    """Doubles a score."""
    return Verdict(score=verdict.score * 2)


@app.workflow("errand")
async def errand(me, task: str) -> str:
    return await me.ask("clerk", "runner", task)


@app.workflow("total")
async def total(me, verdicts: list[Verdict]) -> int:
    return sum(each.score for each in verdicts)


@desk.gate
def keep_out(me, request):
    return request.name != "private"


@guarded.may_answer
def nobody_but_staff(me, caller, request, answer):
    return caller.subject is None
