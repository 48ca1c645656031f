"""Durability for an agent that a tool, a callback or a workflow runs with a plain `agent.run()`."""

from flue_workers.engine.durable.capability import FlueDurability

__all__ = ["FlueDurability"]
