"""The agents that a protocol with no instance in its URL can offer."""

from fastapi import Request

from flue_api.server import server_of
from flue_workers.definition import AgentDefinition


def root_agents(request: Request) -> dict[str, AgentDefinition]:
    """The agents and workflows that take messages and need no parent."""
    agents = server_of(request).runtime.app.agents
    return {name: agent for name, agent in agents.items() if agent.takes_messages and not agent.parents}
