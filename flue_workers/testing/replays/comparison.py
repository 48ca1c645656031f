"""The capability that holds one run to a recorded turn. No tool and no output function gets past it."""

import difflib
from dataclasses import dataclass, field
from typing import Any, NoReturn

from pydantic_ai import RunContext
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.exceptions import ModelRetry, ToolFailed
from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    RetryPromptPart,
    SystemPromptPart,
    ToolCallPart,
)
from pydantic_ai.models import ModelRequestContext
from pydantic_ai.tools import DeferredToolRequests, DeferredToolResults, ToolDenied

from flue_workers.conversation.encoding import dumps
from flue_workers.testing.replays.recording import Result, Turn


class Stop(Exception):
    """Ends the run, at a difference or where the record ends."""


@dataclass(eq=False)
class Comparison(AbstractCapability[Any]):
    turn: Turn
    #: The model is the agent's own, so its answers are compared too.
    live: bool
    compares_instructions: bool
    #: What differs, once something does.
    difference: str | None = None
    is_stopped: bool = False
    requests: int = 0
    _accepted_calls: set[str] = field(default_factory=set)

    @property
    def response(self) -> ModelResponse:
        """The recorded answer to the request being made."""
        return self.turn.exchanges[self.requests - 1][1] or self._stop()

    @property
    def has_more(self) -> bool:
        return self.requests < len(self.turn.exchanges)

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        request = request_context.messages[-1]
        assert isinstance(request, ModelRequest)
        if self.requests:
            self._compare_results(request)
        if not self.has_more:
            again = f"Today's code refuses the answer that ended the reply.\n{_feedback(request)}"
            self._stop(again if self.turn.is_complete else None)
        recorded = self.turn.exchanges[self.requests][0]
        self.requests += 1
        if self.compares_instructions and self.response:
            self._compare("The instructions differ.", _instructions(recorded), _instructions(request))
        return request_context

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        if self.live:
            self._compare("The model answers differently.", _actions(self.response), _actions(response))
        return self.response if self.live else response

    async def wrap_tool_execute(self, ctx: RunContext[Any], *, call: ToolCallPart, **_: Any) -> Any:
        if isinstance(result := self._result_of(call), Exception):
            raise result
        return result

    async def handle_deferred_tool_calls(
        self, ctx: RunContext[Any], *, requests: DeferredToolRequests
    ) -> DeferredToolResults:
        answers = DeferredToolResults(
            calls={call.tool_call_id: self._result_of(call) for call in requests.calls}
        )
        for call in requests.approvals:
            result = self._result_of(call)
            was_denied = _outcome(self.turn.results[call.tool_call_id]) == "denied"
            answers.approvals[call.tool_call_id] = ToolDenied(str(result)) if was_denied else True
        return answers

    async def wrap_output_process(
        self, ctx: RunContext[Any], *, output_context: Any, output: Any, handler: Any
    ) -> Any:
        if not output_context.has_function:
            return await handler(output)
        if self.has_more:
            raise ModelRetry("The output function refused this when it was recorded.")
        self._stop()

    def _result_of(self, call: ToolCallPart) -> Any:
        """What the tool returned, or the exception that tells the model of its failure."""
        self._accepted_calls.add(call.tool_call_id)
        if (result := self.turn.results.get(call.tool_call_id)) is None:
            self._stop()  # The conversation was exported while this call was open.
        if _outcome(result) != "retried":
            return result.content if _outcome(result) == "success" else ToolFailed(str(result.content))
        if not isinstance(result.content, str):
            self._stop(
                f"Today's code accepts {_shown(call)}, which was refused and so has no recorded result."
            )
        return ModelRetry(result.content)

    def _compare_results(self, request: ModelRequest) -> None:
        calls = {call.tool_call_id: call for call in self.response.tool_calls}
        for part in (part for part in request.parts if isinstance(part, Result)):
            recorded = self.turn.results.get(part.tool_call_id)
            had_run = recorded is not None and _outcome(recorded) == "success"
            if had_run and _outcome(part) != "success" and part.tool_call_id not in self._accepted_calls:
                call = _shown(calls[part.tool_call_id])
                self._stop(f"Today's code refuses {call}, which worked.\n{_feedback(ModelRequest([part]))}")

    def _compare(self, what: str, recorded: str, today: str) -> None:
        if recorded != today:
            lines = difflib.unified_diff(
                recorded.split("\n"), today.split("\n"), "recorded", "today", lineterm=""
            )
            self._stop("\n".join([what, *(line for line in lines if not line.startswith("@@"))]))

    def _stop(self, difference: str | None = None) -> NoReturn:
        self.is_stopped, self.difference = True, self.difference or difference
        raise Stop


def _outcome(result: Result) -> str:
    return "retried" if isinstance(result, RetryPromptPart) else result.outcome


def _instructions(request: ModelRequest) -> str:
    system = [part.content for part in request.parts if isinstance(part, SystemPromptPart)]
    return "\n".join([*system, *filter(None, [request.instructions])])


def _actions(response: ModelResponse) -> str:
    """The calls, in any order. Only an answer without calls is judged by its words."""
    return "\n".join(sorted(map(_shown, response.tool_calls))) or (response.text or "").strip()


def _shown(call: ToolCallPart) -> str:
    return f"{call.tool_name}({dumps(dict(sorted(call.args_as_dict().items())))})"


def _feedback(request: ModelMessage) -> str:
    contents = (getattr(part, "content", "") for part in request.parts)
    return "\n".join(each if isinstance(each, str) else repr(each) for each in contents)
