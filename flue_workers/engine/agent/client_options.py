"""What the sender of a message may add to its reply: tools that it runs, an output schema and settings."""

from dataclasses import dataclass, field
from typing import Any, cast

from pydantic_ai import RunContext, StructuredDict, ToolOutput
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition
from pydantic_ai.toolsets import (
    AbstractToolset,
    ExternalToolset,
    FunctionToolset,
    ToolsetTool,
    WrapperToolset,
)

from flue_workers.conversation.encoding import Json

#: Pydantic AI's own output tools have names that begin so.
_OUTPUT_TOOL = "final_result"


@dataclass
class ClientOptions(AbstractCapability[Any]):
    """Whatever the agent defines itself wins."""

    options: Json
    #: The names of the client's tools that the model has been offered in this run.
    offered: set[str] = field(default_factory=set)

    def output_type(self) -> Any:
        """None for the agent's own."""
        if (asked := self.options.get("outputSchema")) is None:
            return None
        # The schema's name cannot be the tool's, as one of the agent's tools may have it.
        return ToolOutput(structured_dict(asked), name=_OUTPUT_TOOL)

    def get_model_settings(self) -> Any:
        return self._settings if "modelSettings" in self.options else None

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any] | None:
        if not (tools := self.options.get("tools")):
            return None
        taken: set[str] = set()
        # Also those that the agent hides for now, or a client could answer in such a tool's name.
        toolset.apply(lambda each: taken.update(each.tools) if isinstance(each, FunctionToolset) else None)
        definitions = [
            ToolDefinition(
                name=tool["name"], description=tool["description"], parameters_json_schema=tool["parameters"]
            )
            for tool in tools
            if tool["name"] not in taken and not tool["name"].startswith(_OUTPUT_TOOL)
        ]
        return _WithClientTools(toolset, ExternalToolset(definitions), self.offered)

    def _settings(self, ctx: RunContext[Any]) -> ModelSettings:
        asked, own = self.options["modelSettings"], cast(Json, ctx.model_settings or {})
        settings = {name: value for name, value in asked.items() if name not in own}
        if "max_tokens" in asked and "max_tokens" in own:
            settings["max_tokens"] = min(asked["max_tokens"], own["max_tokens"])
        return cast(ModelSettings, settings)


def structured_dict(asked: Json) -> type[Json]:
    """Raises `UserError` for a schema that cannot be used."""
    return StructuredDict(dict(asked["schema"]), asked["name"], asked.get("description"), validate=True)


@dataclass
class _WithClientTools(WrapperToolset[Any]):
    """Unlike `CombinedToolset`, it allows a clash of names, such as one with an MCP server's tool."""

    clients: ExternalToolset[Any]
    offered: set[str]

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        own = await self.wrapped.get_tools(ctx)
        added = {name: tool for name, tool in (await self.clients.get_tools(ctx)).items() if name not in own}
        self.offered.clear()
        self.offered.update(added)
        return own | added
