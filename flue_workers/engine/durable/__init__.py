"""Pydantic AI's contract for durable engines, met with the steps and waits that workflows use.

The contract calls each thing that an engine stores a unit: a model request, a tool call or an operation.
"""
