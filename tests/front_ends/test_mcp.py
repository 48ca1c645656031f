"""The MCP server, through the official client and two replicas."""

import asyncio
import json

import jsonschema
import mcp_types as types
import pytest
from mcp import MCPError

from tests.front_ends.mcp_tasks import Tasks, task, task_in
from tests.front_ends.scripts import REFUND, calling, said_by
from tests.support import words


def answering(action, asked=None, **content):
    async def answer(_, params):
        if asked is not None:
            asked.append(params.message)
        return types.ElicitResult(action=action, content=content or None)

    return answer


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_root_agents_are_tools_that_remember_a_conversation(connect, mode, model, tag):
    async with connect(mode=mode) as client:
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        assert "helper" not in tools and tools["judge"].description == "Scores an essay."
        assert tools["clerk"].input_schema["required"] == ["message"]
        first = await client.call_tool("clerk", {"message": "First tool=chart:{}"})
        text, link = first.content
        assert (text.text, link.name, link.mime_type) == (words(3), "sales [1].csv", "text/csv")
        name = first.structured_content["conversation"]
        await client.call_tool("clerk", {"message": f"tag={tag}", "conversation": name})
        assert "First" in said_by("user", model.requests(tag)[0])
        model.queue(tag, calling("final_result", {"score": 4}))
        judged = await client.call_tool("judge", {"message": f"tag={tag}"})
        assert json.loads(judged.content[0].text) == judged.structured_content["output"] == {"score": 4}


async def test_a_workflow_is_a_tool_that_takes_its_input(connect):
    async with connect() as client:
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
        for name, arguments, output in [
            ("double", {"score": 2}, {"score": 4}),
            ("total", {"input": [{"score": 2}, {"score": 3}]}, 5),
        ]:
            jsonschema.validate(arguments, tools[name].input_schema)
            assert (await client.call_tool(name, arguments)).structured_content["output"] == output
        refused = await client.call_tool("double", {"score": "high"})
    assert refused.is_error and "input.score" in refused.content[0].text
    assert (tools["double"].description, tools["total"].input_schema["required"]) == (
        "Doubles a score.",
        ["input"],
    )


async def test_failures_and_bad_arguments_are_results_that_a_model_can_read(connect):
    async with connect() as client:
        for arguments, expected in [
            ({"message": "fail=400"}, "The reply failed"),
            ({"text": "Hello"}, "message: Field required"),
            ({"message": "Hello", "conversation": ".."}, "An instance's name"),
        ]:
            result = await client.call_tool("clerk", arguments)
            assert result.is_error and expected in result.content[0].text
        with pytest.raises(MCPError, match="no tool named"):
            await client.call_tool("helper", {"message": "Hello"})


@pytest.mark.parametrize(
    ("action", "content", "told"),
    [
        ("accept", {"approved": True}, "refunded 5"),
        ("accept", {"approved": False, "reason": "Too much"}, "The call was denied. Too much"),
        ("decline", {}, "The call was denied."),
    ],
)
async def test_an_approval_is_a_request_for_input(connect, model, tag, action, content, told):
    asked = []
    async with connect(elicitation_callback=answering(action, asked, **content)) as client:
        result = await client.call_tool("clerk", {"message": f"{REFUND} tag={tag}"})
    assert (result.content[0].text, asked) == (words(3), ['The agent asks to call refund with {"amount":5}.'])
    assert told in said_by("tool", model.requests(tag)[-1])


async def test_a_sub_agents_approval_is_asked_once(connect):
    asked = []
    async with connect(elicitation_callback=answering("accept", asked, approved=True)) as client:
        result = await client.call_tool("errand", {"input": REFUND})
    assert (result.content[0].text, len(asked)) == (words(3), 1)


async def test_a_client_that_cannot_be_asked_is_told_what_waits(connect, conversation):
    named = {"conversation": conversation.url.rpartition("/")[2]}
    async with connect(mode="legacy", elicitation_callback=answering("accept", approved=True)) as client:
        asking = await client.call_tool("clerk", {"message": REFUND, **named})
        behind = await client.call_tool("clerk", {"message": "Hello", **named})
    assert asking.is_error and asking.content[0].text.startswith("The agent is waiting")
    assert behind.is_error and behind.content[0].text.startswith("The message is stored")
    assert conversation.tools()[0]["state"] == "input-available"


async def test_a_call_goes_on_through_a_workers_death(connect, model, tag, replace_worker):
    async with connect() as client:
        call = asyncio.create_task(client.call_tool("clerk", {"message": f"tokens=6 hold=3:1 tag={tag}"}))
        await asyncio.to_thread(model.wait_until_held, tag)
        await asyncio.to_thread(replace_worker)
        assert (await call).content[0].text == words(6)


async def test_long_work_is_a_task_that_asks_for_input_and_can_be_cancelled(connect, tag):
    options = {"extensions": [Tasks()], "elicitation_callback": answering("cancel")}
    async with connect({"Flue-Subject": "ann"}, **options) as client:
        assert (await client.call_tool("clerk", {"message": "Quick"})).content[0].text == words(3)
        asking = (await client.call_tool("clerk", {"message": REFUND})).structured_content["taskId"]
        (key,) = (await task_in("input_required", client, asking))["inputRequests"]
        yes = {"action": "accept", "content": {"approved": True}}

        for headers in ({"Flue-Subject": "bob"}, {"Flue-Tenant": "rival"}):
            async with connect(headers, **options) as other:
                for verb in ("get", "update", "cancel"):
                    with pytest.raises(MCPError) as refused:
                        await task(other, verb, asking, input_responses={key: yes})
                    assert refused.value.data["type"] in ("forbidden", "submission_not_found")

        await task(client, "update", asking, input_responses={key: yes, "unknown": yes})
        assert (await task_in("completed", client, asking))["result"]["content"][0]["text"] == words(3)
        held = (await client.call_tool("clerk", {"message": f"hold=1 tag={tag}"})).structured_content[
            "taskId"
        ]
        await task_in("working", client, held)
        await task(client, "cancel", held)
        await task_in("cancelled", client, held)
    async with connect() as client:
        with pytest.raises(MCPError, match="tasks extension"):
            await task(client, "get", held)


async def test_a_user_cannot_speak_in_anothers_conversation(connect, model, tag):
    for subject, is_refused in [("ann", False), ("bob", True)]:
        async with connect({"Flue-Subject": subject}) as client:
            result = await client.call_tool("clerk", {"message": f"tag={tag}", "conversation": tag})
        assert result.is_error == is_refused
    assert len(model.requests(tag)) == 1
