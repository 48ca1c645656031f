"""`ask` and `map`: sending messages to children, and giving their outputs their types back."""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, reduce
from operator import or_
from typing import Any, get_type_hints
from uuid import UUID

from pydantic import TypeAdapter
from pydantic_ai import DeferredToolRequests, NativeOutput, PromptedOutput, TextOutput, ToolOutput

from flue_workers.address import checked_name
from flue_workers.conversation.encoding import Json, dumps, json_hash, jsonable, present
from flue_workers.conversation.inputs import Message
from flue_workers.conversation.waits import Call, Wait
from flue_workers.definition import AgentDefinition
from flue_workers.engine.instance.scope import Scope
from flue_workers.engine.workflows.inputs import run_message
from flue_workers.errors import Refusal, SubmissionFailed
from flue_workers.ledger.submissions import retries
from flue_workers.ledger.waits.fan_out import progress_part
from flue_workers.ledger.waits.opening import ChildTask


async def ask(
    scope: Scope, agent: AgentDefinition, name: str, prompt: Any, sender: Message, step: str | None
) -> Any:
    await scope.load()
    (wait,) = await scope.wait([_task(scope, agent, name, prompt, sender, step, {})])
    if isinstance(result := _result(agent, wait), SubmissionFailed):
        raise result
    return result


async def map_over(
    scope: Scope, agent: AgentDefinition, prompts: Mapping[str, Any], sender: Message, concurrency: int
) -> dict[str, Any]:
    if not isinstance(prompts, Mapping):
        raise TypeError(f"map() takes a dictionary of names and prompts, not a {type(prompts).__name__}.")
    if not isinstance(concurrency, int) or concurrency < 1:
        raise ValueError(f"`concurrency` must be a whole number above zero, not {concurrency!r}.")
    reply_id, total = scope.host.reply_id, len(prompts)
    about = present(total=total, replyId=reply_id, concurrency=concurrency if total > concurrency else None)
    await scope.load()
    tasks = [_task(scope, agent, name, prompt, sender, None, about) for name, prompt in prompts.items()]
    label = json_hash([each.id for each, _ in tasks])[:32]
    if reply_id:
        scope.show_once(("map", label), progress_part(reply_id, agent.name, total, 0))
    results = {
        name: _result(agent, wait) for name, wait in zip(prompts, await scope.wait(tasks), strict=True)
    }
    if reply_id:
        failed = sum(isinstance(each, SubmissionFailed) for each in results.values())
        scope.show_once(("mapped", label), progress_part(reply_id, agent.name, total, total, failed=failed))
    return results


def _task(
    scope: Scope,
    agent: AgentDefinition,
    name: str,
    prompt: Any,
    sender: Message,
    step: str | None,
    about: Json,
) -> tuple[Call, ChildTask]:
    # An id from a database is often a number or a UUID.
    name = checked_name(str(name) if isinstance(name, int | UUID) else name)
    message = _message(agent, name, prompt, sender)
    label = step or f"{agent.name}/{name}"
    call = Call(
        "delegation",
        scope.keys.of_step("ask", label, f"{agent.name}/{name} {json_hash(message.body)}"),
        label,
        None,
        metadata={"agent": agent.name, "name": name, **about},
    )
    if failed := scope.log.failed_children.get(call.id):
        # The child then keeps what it had finished, as it would if it were retried by itself.
        message = replace(message, redo=retries.retry_of(failed))
    return call, ChildTask(agent, name, message)


def _message(agent: AgentDefinition, name: str, prompt: Any, sender: Message) -> Message:
    if agent.workflow:
        options = {} if prompt is None else {"input": jsonable(prompt)}
        try:
            return run_message(agent, replace(sender, options=options))
        except Refusal as refusal:
            raise ValueError(f"{agent.name}/{name} cannot take this input. {refusal.message}") from None
    if prompt is None:
        raise TypeError(f"{agent.name}/{name} has no prompt. Write ask(agent, the child's name, prompt).")
    return replace(sender, body=prompt if isinstance(prompt, str) else dumps(jsonable(prompt)))


def _result(agent: AgentDefinition, wait: Wait) -> Any:
    answer = wait.answer or {}
    if "result" in answer:
        return _output_adapter(agent).validate_json(dumps(answer["result"]), by_name=True)
    message = f"{wait.call.tool_name}: {answer.get('error', 'The submission was withdrawn.')}"
    return SubmissionFailed(message, answer.get("type", "submission_aborted"), wait.child_id)


@cache
def _output_adapter(agent: AgentDefinition) -> TypeAdapter[Any]:
    if agent.workflow:
        return agent.workflow.output_adapter
    assert agent.model_loop is not None
    kinds = list(_output_types(agent.model_loop.output_type))
    return TypeAdapter(Any if Any in kinds else reduce(or_, kinds))


def _output_types(spec: Any) -> Iterator[Any]:
    """The types that an agent's `output_type` can produce, without Pydantic AI's markers around them."""
    match spec:
        case ToolOutput():
            yield from _output_types(spec.output)
        case NativeOutput() | PromptedOutput():
            yield from _output_types(spec.outputs)
        case TextOutput():
            yield from _output_types(spec.output_function)
        case Sequence():
            for each in spec:
                yield from _output_types(each)
        case _ if inspect.isroutine(spec):
            yield get_type_hints(spec).get("return", Any)
        case _ if spec is not DeferredToolRequests:
            yield type(None) if spec is None else spec
