"""Text that is shown ahead of Pydantic AI reads as it would have, and never passes the user's code by."""

import asyncio
import json
import random
from contextlib import asynccontextmanager
from dataclasses import replace

import httpx2
import pytest
from openai import AsyncOpenAI
from pydantic_ai import Agent
from pydantic_ai.agent import WrapperAgent
from pydantic_ai.capabilities import (
    AbstractCapability,
    CombinedCapability,
    ProcessEventStream,
    WrapperCapability,
)
from pydantic_ai.messages import PartDeltaEvent
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.openai import OpenAIProvider

from flue_workers import App
from flue_workers.address import Address
from flue_workers.conversation.inputs import Message
from flue_workers.conversation.memory import Memory
from flue_workers.conversation.transcript import Transcript
from flue_workers.engine.agent.responses import ResponseRecorder
from flue_workers.engine.attempt.attempt import attempt
from flue_workers.engine.dispatch.admission import admit
from flue_workers.engine.runtime import Runtime
from flue_workers.ids import new_id
from flue_workers.ledger import migrations, stream
from flue_workers.ledger.cluster import workers
from flue_workers.ledger.rows import Claim
from flue_workers.ledger.submissions.admission import AdmitRequest
from flue_workers.settings import Settings
from tests.conversations import test_anthropic as claude
from tests.support import chat_stream, sse
from tests.support.replies import CUT

WORDS = ["one ", "two ", "three ", "four ", "five"]
AWKWARD = [
    *WORDS,
    " ",
    "\n",
    "<",
    "<think>",
    "</think>",
    "<th",
    "ink>",
    "[",
    "\u200d",
    "|im_end|>",
    "<\u200d|im_end|>",
    "[\u200dINST]",
    "é😀",
    "x" * 3000,
]


def chat_events(thoughts, texts):
    return chat_stream(*({"reasoning_content": each} for each in thoughts), *texts).steps


def anthropic_events(thoughts, texts):
    thinking = [{"type": "thinking_delta", "thinking": each} for each in thoughts]
    return claude.reply(
        claude.block(0, {"type": "thinking", "thinking": "", "signature": ""}, *thinking),
        claude.block(
            1, {"type": "text", "text": ""}, *({"type": "text_delta", "text": each} for each in texts)
        ),
    ).steps


def responses_events(_, texts):
    response = {"id": "r", "created_at": 1, "model": "gpt-5", "object": "response", "output": []}
    events = [
        {"type": "response.created", "response": response},
        *(
            {"type": "response.output_text.delta", "item_id": "m", "content_index": 0, "delta": each}
            for each in texts
        ),
        {"type": "response.completed", "response": response | {"status": "completed"}},
    ]
    return [sse(event | {"sequence_number": at}, event["type"]) for at, event in enumerate(events)]


def client_saying(*replies):
    """Each event is sent once the process has had the time to deal with the one before."""
    replies = list(replies)

    async def body(events):
        for event in events:
            for _ in range(40):
                await asyncio.sleep(0)
            if event is CUT:
                raise httpx2.ReadError("cut")
            yield event.encode()

    def answer(_):
        return httpx2.Response(
            200, headers={"content-type": "text/event-stream"}, content=body(replies.pop(0))
        )

    return httpx2.AsyncClient(transport=httpx2.MockTransport(answer))


def chat_model(*replies, kind=OpenAIChatModel):
    return kind("scripted", provider=OpenAIProvider(api_key="unused", http_client=client_saying(*replies)))


def anthropic_model(*replies):
    provider = AnthropicProvider(api_key="unused", http_client=client_saying(*replies))
    return AnthropicModel("claude-sonnet-5-5", provider=provider)


PROVIDERS = {
    "chat": (chat_model, chat_events),
    "responses": (lambda events: chat_model(events, kind=OpenAIResponsesModel), responses_events),
    "anthropic": (anthropic_model, anthropic_events),
}


class Censor(AbstractCapability):
    async def wrap_run_event_stream(self, ctx, *, stream):
        async for event in stream:
            if isinstance(event, PartDeltaEvent):
                censored = event.delta.content_delta.replace("four", "****")
                event = replace(event, delta=replace(event.delta, content_delta=censored))
            yield event


class Listener(AbstractCapability):
    async def on_event(self, ctx, *, event):
        pass


class OwnModel(OpenAIChatModel):
    pass


class OwnWrapper(WrapperModel):
    @asynccontextmanager
    async def request_stream(self, *args, **kwargs):
        async with self.wrapped.request_stream(*args, **kwargs) as response:
            response._event_iterator = relayed(aiter(response))
            yield response


class OwnAgent(WrapperAgent):
    async def run(self, *args, **kwargs):
        return await self.wrapped.run(*args, **kwargs, event_stream_handler=listen)


class OwnClient(AsyncOpenAI):
    pass


async def relayed(events):
    async for event in events:
        yield event


def with_own_client(events):
    client = OwnClient(api_key="unused", http_client=client_saying(events))
    return Agent(OpenAIChatModel("scripted", provider=OpenAIProvider(openai_client=client)))


def with_patched_sdk(events):
    """As tracing and guard libraries do."""
    model = chat_model(events)
    create = model.client.chat.completions.create

    async def patched(**options):
        chunks = await create(**options)
        chunks._iterator = relayed(chunks._iterator)
        return chunks

    model.client.chat.completions.create = patched
    return Agent(model)


class Wrapping(AbstractCapability):
    def get_wrapper_model(self, model):
        return OwnWrapper(model)


async def listen(ctx, events):
    async for _ in events:
        pass


@pytest.fixture
async def run(sqlite_url, redis_url, monkeypatch):
    """Gives what readers see, what the model remembers, and how many pieces were shown ahead."""
    app, ahead, show_ahead = App(), [], ResponseRecorder._on_text_ahead
    monkeypatch.setattr(ResponseRecorder, "_on_text_ahead", lambda *args: ahead.append(show_ahead(*args)))
    definition = app.agent("a", Agent("test"))
    runtime = Runtime(app, Settings(database_url=sqlite_url, redis_url=redis_url))
    await migrations.migrate(runtime.ledger)
    await runtime.write(workers.heartbeat, "w", name="w", slots=9, agents=["a"], draining=False, lease=600)

    async def run(agent):
        ahead.clear()
        vars(definition).update(model_loop=agent)
        address = Address.root("default", "a", new_id("chat"))
        admitted = await admit(runtime, address, AdmitRequest(agent=definition, message=Message("hi")))
        assert await attempt(runtime, Claim(admitted.submission_id, admitted.uid, 1)) == "completed"
        written = await runtime.read(stream.read_since, admitted.uid, 1)
        shown = [
            (part["type"], part.get("text")) for part in Transcript(written.chunks).messages[-1]["parts"]
        ]
        cached = [part.content for message in Memory(written.notes).messages[1:] for part in message.parts]
        return shown, cached, len(ahead)

    yield run
    await runtime.close()


@pytest.mark.parametrize("provider", PROVIDERS)
async def test_plain_text_is_shown_ahead_and_still_remembered(run, provider):
    model, events = PROVIDERS[provider]
    shown, cached, ahead = await run(Agent(model(events([], WORDS))))
    assert shown == [("text", "".join(WORDS))]
    assert cached[-1] == "".join(WORDS)
    assert ahead >= 3


@pytest.mark.parametrize("provider", PROVIDERS)
async def test_any_text_reads_as_it_does_without_the_shortcut(run, provider):
    model, events = PROVIDERS[provider]
    chance, total_ahead = random.Random(7), 0
    for _ in range(25):
        thoughts, texts = chance.choices(AWKWARD, k=4), [*chance.choices(AWKWARD, k=12), "</think>", "end"]
        *with_it, ahead = await run(Agent(model(events(thoughts, texts))))
        *without, none = await run(Agent(model(events(thoughts, texts)), capabilities=[Listener()]))
        assert with_it == without and none == 0, json.dumps([thoughts, texts])
        total_ahead += ahead
    assert total_ahead > 50


async def test_text_that_was_shown_ahead_of_a_dropped_connection_is_continued(run, monkeypatch):
    monkeypatch.setattr("flue_workers.engine.providers.failures.retry_pause", lambda *_: 0)
    model = chat_model(chat_events([], [*WORDS[:4], CUT]), chat_events([], WORDS[4:]))
    shown, cached, ahead = await run(Agent(model))
    assert "".join(text for _, text in shown if text) == "".join(WORDS)
    assert (cached[0], cached[-1]) == ("".join(WORDS[:4]), WORDS[4])
    assert ahead


@pytest.mark.parametrize(
    "capability",
    [
        Censor(),
        WrapperCapability(Censor()),
        CombinedCapability([Censor()]),
        lambda ctx: Censor(),
    ],
    ids=["plain", "wrapped", "combined", "chosen for the run"],
)
async def test_a_capability_that_edits_the_stream_edits_all_of_it(run, capability):
    shown, _, _ = await run(Agent(chat_model(chat_events([], WORDS)), capabilities=[capability]))
    assert shown == [("text", "one two three **** five")]


@pytest.mark.parametrize(
    "agent",
    [
        lambda events: Agent(chat_model(events), capabilities=[Listener()]),
        lambda events: Agent(chat_model(events), capabilities=[ProcessEventStream(listen)]),
        lambda events: Agent(chat_model(events), capabilities=[Wrapping()]),
        lambda events: OwnAgent(Agent(chat_model(events))),
        lambda events: Agent(WrapperModel(chat_model(events))),
        lambda events: Agent(chat_model(events, kind=OwnModel)),
        with_own_client,
        with_patched_sdk,
    ],
    ids=[
        "a listener",
        "a handler",
        "a capability's wrapper",
        "a wrapped agent",
        "a wrapper",
        "a subclass",
        "a client",
        "a patch",
    ],
)
async def test_nothing_is_shown_ahead_of_other_code_that_sees_the_stream(run, agent):
    shown, _, ahead = await run(agent(chat_events([], WORDS)))
    assert (shown, ahead) == ([("text", "".join(WORDS))], 0)
