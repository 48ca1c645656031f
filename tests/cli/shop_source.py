"""The source of a small app, for tests that write it to a file and edit it."""

HEADER = """
import os, time
from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from flue_workers import App

provider = OpenAIProvider(base_url=os.environ["MODEL_URL"], api_key="unused")
clerk = Agent(OpenAIChatModel("scripted", provider=provider))
"""


def shop(body, app="App()", options=""):
    return f'{HEADER}\n{body}\n\napp = {app}\nshop = app.agent("shop", clerk, {options})\n'


def output_of(chat, tool):
    """Have the model call the tool, and return what the tool gave."""
    chat.ask(f"tool={tool}:{{}} tokens=1")
    return chat.history()["messages"][-1]["parts"][0].get("output")
