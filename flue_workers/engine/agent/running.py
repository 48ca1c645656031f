"""One run of the user's agent, started from what the stream remembers."""

from collections.abc import Sequence
from typing import Any

from pydantic_ai.agent import AgentRunResult
from pydantic_ai.capabilities import AbstractCapability, ReinjectSystemPrompt
from pydantic_ai.exceptions import UserError
from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    SystemPromptPart,
    UserContent,
    UserPromptPart,
)
from pydantic_ai.tools import DeferredToolRequests, DeferredToolResults
from pydantic_ai.usage import UsageLimits

from flue_workers.conversation import chunks
from flue_workers.conversation.batch import conversation_id
from flue_workers.conversation.encoding import jsonable
from flue_workers.conversation.memory import Memory, continued_text
from flue_workers.engine.agent.compaction import Summarizer, default_threshold
from flue_workers.engine.agent.deferrals import Deferrals
from flue_workers.engine.agent.delegation import delegation_toolset
from flue_workers.engine.agent.durability import Durability
from flue_workers.engine.agent.interruptions import Restart
from flue_workers.engine.agent.last_resort import LastResort
from flue_workers.engine.agent.releases import OutputRetriesExceeded
from flue_workers.engine.attempt.reply import ReplyContext
from flue_workers.engine.calling import resolved
from flue_workers.engine.providers.models import streaming_stand_in
from flue_workers.engine.providers.silence import SilenceWatch

# The limit on requests is `max_steps`, which counts across attempts.
_NO_LIMITS = UsageLimits(request_limit=None)


async def run_agent(reply: ReplyContext, resume: ModelResponse | None = None) -> None:
    """Run until the agent has an output. With `resume`, start by acting on that stored response."""
    definition, runtime, memory = reply.definition, reply.runtime, reply.writer.memory
    agent = definition.model_loop
    if agent is None:
        raise UserError(f"The agent {definition.name!r} has no model in this deployment.")
    await runtime.models.keep_open(agent)
    await reply.fill_attachments()
    history, prompt = _opening(memory) if resume is None else (memory.history(), None)
    # An empty set of results is how a run is told to take up a response that is partly answered.
    is_partly_answered = resume is not None and isinstance(history[-1], ModelRequest)
    deps = await resolved(definition.deps(reply.instance)) if definition.deps else None
    conversation = conversation_id(reply.instance.uid)
    await runtime.turnstile.pass_through()
    silence = SilenceWatch(definition.stall_timeout)
    durability = Durability(reply, silence, resume)
    try:
        async with silence.watching():
            result = await agent.run(
                prompt,
                message_history=history,
                deferred_tool_results=DeferredToolResults() if is_partly_answered else None,
                conversation_id=conversation,
                model=streaming_stand_in(agent.model),
                deps=deps,
                usage_limits=_NO_LIMITS,
                toolsets=[delegation_toolset(runtime.app, definition)] if definition.delegates else None,
                capabilities=[
                    durability,
                    *_system_prompt_reinjection(history, conversation),
                    *default_threshold(agent),
                    LastResort(Deferrals(reply), Summarizer(silence)),
                ],
                infer_name=False,
            )
    except OutputRetriesExceeded as error:
        if agent.output_type is not str or not _said_nothing(error, memory):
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


def _opening(memory: Memory) -> tuple[list[ModelMessage], str | Sequence[UserContent] | None]:
    """The history and the new prompt."""
    history = memory.history()
    *earlier, last = history[-1].parts
    if not memory.pending or not isinstance(last, UserPromptPart):
        return history, None
    return [*history[:-1], *([ModelRequest(memory.pending_in_order()[:-1])] if earlier else [])], last.content


def _system_prompt_reinjection(
    history: list[ModelMessage], conversation: str
) -> list[AbstractCapability[Any]]:
    """Pydantic AI adds system prompts only to a run with no history, which an import, for one, has."""
    if not history or history[0].conversation_id == conversation:
        return []
    has_prompt = any(isinstance(part, SystemPromptPart) for part in history[0].parts)
    return [] if has_prompt else [ReinjectSystemPrompt(id=None)]


def _record_output(reply: ReplyContext, result: AgentRunResult[Any]) -> None:
    writer, messages, output = reply.writer, result.all_messages(), jsonable(result.output)
    last = messages[-1]
    is_the_text = isinstance(last, ModelResponse) and output == continued_text(messages) + (last.text or "")
    writer.mirror(messages)
    if not is_the_text and output is not None and writer.transcript.reply is not None:
        writer.show(chunks.data_part(writer.message_id, "output", output))
    writer.note({"type": "answered", "output": output})
    for call_id in reply.started_calls():
        reply.end_call(call_id)
