"""A black-box load driver for any server that speaks Flue's HTTP protocol.

The server has an agent at /agents/probe, with a tool `add(a, b)`, whose model is the scripted one.
"""
