"""OpenAI's API, in which `model` names an agent.

A response ends wherever the client must act: to run one of its own tools, or to approve a call. The reply
only waits there, so one submission can span several responses. Each of those is a *round*, counted from 0.
"""
