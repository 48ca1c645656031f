"""One run of the user's agent, started from what the stream remembers."""

from typing import Any

from pydantic_ai.agent import AbstractAgent, AgentRunResult
from pydantic_ai.capabilities import AbstractCapability, ReinjectSystemPrompt
from pydantic_ai.exceptions import UserError
from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    SystemPromptPart,
    UserPromptPart,
)
from pydantic_ai.tools import DeferredToolRequests, DeferredToolResults
from pydantic_ai.usage import UsageLimits

from flue_workers.conversation import chunks, closing
from flue_workers.conversation.batch import conversation_id
from flue_workers.conversation.memory import Memory, continued_text
from flue_workers.engine.agent import resuming, tool_parts
from flue_workers.engine.agent.client_options import ClientOptions
from flue_workers.engine.agent.compaction import default_threshold
from flue_workers.engine.agent.deferrals import Deferrals, delegations_first
from flue_workers.engine.agent.delegation import delegation_toolset
from flue_workers.engine.agent.deps import deps_for
from flue_workers.engine.agent.durability import Durability
from flue_workers.engine.agent.interruptions import Restart
from flue_workers.engine.agent.last_resort import LastResort
from flue_workers.engine.agent.releases import OutputRetriesExceeded
from flue_workers.engine.attempt.reply import ReplyContext
from flue_workers.engine.durable.served import engine_contract
from flue_workers.engine.providers.guard import Guard
from flue_workers.engine.providers.silence import SilenceWatch

# The limit on requests is `max_steps`, which counts across attempts.
_NO_LIMITS = UsageLimits(request_limit=None)


async def run_agent(
    reply: ReplyContext, resume: ModelResponse | None = None, history: list[ModelMessage] | None = None
) -> None:
    """Run until the agent has an output.

    With `resume`, start by acting on that stored response. `history` stands in for the stored one.
    """
    agent = reply.definition.model_loop
    if agent is None:
        raise UserError(f"The agent {reply.definition.name!r} has no model in this deployment.")
    await reply.runtime.models.keep_open(agent)
    await reply.fill_attachments()
    async with deps_for(reply) as deps:
        await _run(reply, agent, deps, history or reply.writer.memory.history(), resume)


async def _run(
    reply: ReplyContext,
    agent: AbstractAgent[Any, Any],
    deps: Any,
    history: list[ModelMessage],
    resume: ModelResponse | None,
) -> None:
    definition, runtime, memory = reply.definition, reply.runtime, reply.writer.memory
    history, prompt = _split_prompt(history) if resume is None and memory.pending else (history, None)
    # An empty set of results is how a run is told to take up a response that is partly answered.
    is_partly_answered = resume is not None and isinstance(history[-1], ModelRequest)
    conversation = conversation_id(reply.instance.uid)
    silence = SilenceWatch(definition.stall_timeout)
    guard = Guard(
        runtime.models.transports, runtime.rate_limits, silence, memory.filenames, reply.requests.begin
    )
    durability = Durability(reply, silence, resume)
    client = ClientOptions(memory.progress.options)
    deferrals = Deferrals(reply, client.offered)
    try:
        async with silence.watching():
            with engine_contract(reply) as engine:
                result = await resuming.resumed(agent, memory.progress, prompt).run(
                    prompt,
                    output_type=client.output_type(),
                    message_history=history,
                    deferred_tool_results=DeferredToolResults() if is_partly_answered else None,
                    conversation_id=conversation,
                    deps=deps,
                    usage=resuming.usage_so_far(memory.progress),
                    usage_limits=_NO_LIMITS,
                    toolsets=[delegation_toolset(runtime.app, definition)] if definition.delegates else None,
                    capabilities=[
                        durability,
                        *engine,
                        *_system_prompt_reinjection(history, conversation),
                        *default_threshold(agent),
                        *([client] if client.options else []),
                        *resuming.retry_counts(memory.progress),
                        *delegations_first(agent, deferrals),
                        LastResort(deferrals, guard),
                    ],
                    infer_name=False,
                )
    except OutputRetriesExceeded as error:
        is_text = agent.output_type is str and "outputSchema" not in client.options
        if not (is_text and _said_nothing(error, memory)):
            raise
        # Asked again, the model still has nothing to say. That is an answer, as it is in Flue.
        reply.writer.note({"type": "answered", "output": ""})
        return
    except UserError:
        if durability.tools.was_deferred_again:
            raise Restart from None
        raise
    if isinstance(result.output, DeferredToolRequests):
        raise Restart
    _record_output(reply, result)


def _said_nothing(error: Exception, memory: Memory) -> bool:
    if (cause := getattr(error, "last_cause", None)) is not None:
        return bool(cause == "no_output")
    last = memory.messages[-1] if memory.messages else None
    is_empty = isinstance(last, ModelResponse) and not (last.text or last.tool_calls)
    return is_empty and "output retries" in str(error)


def _split_prompt(
    history: list[ModelMessage],
) -> tuple[list[ModelMessage], resuming.Prompt]:
    """Take the newest prompt out of the last request, since the agent's code reads it as `ctx.prompt`."""
    *messages, request = history
    assert isinstance(request, ModelRequest)
    *earlier, last = request.parts
    if not isinstance(last, UserPromptPart):
        return history, None
    return [*messages, *([ModelRequest(earlier)] if earlier else [])], last.content


def _system_prompt_reinjection(
    history: list[ModelMessage], conversation: str
) -> list[AbstractCapability[Any]]:
    """Pydantic AI adds system prompts only to a run with no history, which an import, for one, has."""
    if not history or history[0].conversation_id == conversation:
        return []
    has_prompt = any(isinstance(part, SystemPromptPart) for part in history[0].parts)
    return [] if has_prompt else [ReinjectSystemPrompt(id=None)]


def _record_output(reply: ReplyContext, result: AgentRunResult[Any]) -> None:
    writer, messages, output = reply.writer, result.all_messages(), tool_parts.shown_content(result.output)
    last = messages[-1]
    is_the_text = isinstance(last, ModelResponse) and output == continued_text(messages) + (last.text or "")
    writer.mirror(messages)
    writer.show(*closing.cleared(writer.transcript, closing.PARTIAL_OUTPUT))
    if not is_the_text and output is not None and writer.transcript.reply is not None:
        writer.show(chunks.data_part(writer.message_id, "output", output))
    writer.note({"type": "answered", "output": output})
    for call_id in reply.started_calls():
        reply.end_call(call_id)
