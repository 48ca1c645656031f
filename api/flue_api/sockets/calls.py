"""Runs an agent's handlers and RPC methods. A client sees the text of an `RpcError`, and of nothing else."""

import asyncio
import logging
from typing import Any

from flue_api.sockets import frames, incoming
from flue_api.sockets.arguments import BadArguments, validated
from flue_api.sockets.outbox import Outbox
from flue_workers.definition import AgentDefinition, Handler, RpcMethod
from flue_workers.engine.calling import call
from flue_workers.engine.instance.live_instance import LiveInstance
from flue_workers.errors import InstanceDeleted, RpcError
from flue_workers.handlers import RpcStream
from flue_workers.ids import new_id

log = logging.getLogger(__name__)


class _Stream(RpcStream):
    def __init__(self, outbox: Outbox, request: incoming.Call) -> None:
        self._outbox = outbox
        self._request = request

    async def send(self, chunk: Any) -> None:
        if self._outbox.is_closed:
            raise RpcError("Connection closed")
        self._outbox.add(frames.chunk(self._request.id, chunk))
        await self._outbox.pace()


async def run_handler(function: Handler, me: LiveInstance, *args: Any) -> Any:
    """Raises no exception but `RpcError`, whose text is fit for the client."""
    try:
        with me.as_current():
            async with asyncio.timeout(me.definition.timeout):
                return await call(function, me, *args)
    except RpcError:
        raise
    except InstanceDeleted:
        raise RpcError("The instance was deleted.") from None
    except (Exception, SystemExit) as error:
        raise _internal_error(function.__name__, error) from None


async def answer(request: incoming.Call, me: LiveInstance, outbox: Outbox) -> None:
    try:
        function, streaming = _method(me.definition, request.method)
        stream = [_Stream(outbox, request)] if streaming else []
        args = [*stream, *_arguments(request, function, skip=1 + len(stream))]
        outbox.add(_result(request, await run_handler(function, me, *args)))
    except RpcError as error:
        outbox.add(frames.failure(request.id, str(error)))


def _method(agent: AgentDefinition, name: str) -> RpcMethod:
    if name in agent.rpc_methods:
        return agent.rpc_methods[name]
    is_known = name in agent.callbacks or any(each.__name__ == name for each in agent.handlers.values())
    raise RpcError(f"Method {name[:200]} {'is not callable' if is_known else 'does not exist'}")


def _arguments(request: incoming.Call, function: Handler, *, skip: int) -> list[Any]:
    try:
        if request.error is not None:
            raise BadArguments(request.error)
        return validated(function, request.args, skip=skip)
    except BadArguments as error:
        raise RpcError(f"Bad arguments for {request.method}: {error}") from None
    except Exception as error:
        # An annotation that Pydantic cannot check. The call must not go ahead unchecked.
        raise _internal_error(request.method, error) from None


def _result(request: incoming.Call, value: Any) -> str:
    try:
        return frames.result(request.id, value)
    except Exception as error:
        raise _internal_error(request.method, error) from None


def _internal_error(name: str, error: BaseException) -> RpcError:
    ref = new_id("err")
    log.error("The socket handler %s failed (%s).", name, ref, exc_info=error)
    return RpcError(f"The server failed. Its log has the cause under {ref}.")
