"""The probe agent with users, state, an approval, a delegate, a callback and some workflows."""

from starlette.requests import HTTPConnection

from examples.probe import probe
from flue_workers import App, Instance, Principal, current

app = App()
desk = app.agent("probe", probe, state={"count": 0}, delegates=["helper"])
app.agent("helper", probe, parents=["probe", "triage"])


@app.authorize
def user_from_headers(connection: HTTPConnection) -> Principal:
    return Principal(tenant=connection.headers["Tenant"], subject=connection.headers.get("User"))


@probe.tool_plain(requires_approval=True)
async def refund(cents: int) -> str:
    """Refund that many cents."""
    return f"Refunded {cents} cents."


@probe.tool_plain
async def remind(seconds: float) -> str:
    """Set a reminder."""
    await current().schedule("count", None, delay=seconds)
    return "Set."


@desk.callback
async def count(me: Instance, payload: None) -> None:
    async with me.edit_state() as state:
        state["count"] += 1


@app.workflow("triage")
async def triage(me: Instance, children: int) -> int:
    """Takes a step, sleeps and asks its children. Gives how many of them answered."""
    names = await me.step("plan", lambda key: [str(number) for number in range(children)])
    await me.sleep("pause", 0.2)
    replies = await me.map("helper", dict.fromkeys(names, "tokens=3"))
    return sum(isinstance(reply, str) for reply in replies.values())


@app.workflow("editor", state={"count": 0})
async def editor(me: Instance, plan: tuple[int, int]) -> int:
    """Makes that many edits to a state of that many entries."""
    edits, entries = plan
    padding = {f"key-{number}": "x" * 40 for number in range(entries)}
    for _ in range(edits):
        async with me.edit_state() as state:
            state.update(padding, count=state["count"] + 1)
    return int(me.state["count"])
