"""An agent with a shell and a directory of its own for each conversation. It needs Linux and bubblewrap.

    pip install pydantic-ai-harness
    MODEL=openai:gpt-6.1-sol flue-workers dev examples/workspace.py

Commands have no network and can write only to that directory. They can read the host's files, so for
untrusted users choose one of the harness's virtual-machine sandboxes. Workers on several hosts must share
$WORKSPACES.
"""

import os
from pathlib import Path

from pydantic_ai import Agent, RunContext
from pydantic_ai.capabilities import LocalWorkspace, SetToolMetadata
from pydantic_ai_harness import BubblewrappedWorkspace, FileSystem, Shell

from flue_workers import App, current

WORKSPACES = Path(os.environ.get("WORKSPACES", "workspaces")).absolute()


def own_directory(_: RunContext[None]) -> BubblewrappedWorkspace[None]:
    # By uid: a name is the caller's text, and may be used again after a deletion.
    directory = WORKSPACES / current().uid
    directory.mkdir(parents=True, exist_ok=True)
    return BubblewrappedWorkspace(LocalWorkspace(directory))


coder = Agent(
    os.environ.get("MODEL") or "openai:gpt-6.1-sol",
    capabilities=[
        own_directory,
        FileSystem(),
        Shell(),
        # Any other call that a crash cuts off is reported to the model, and not run again.
        SetToolMetadata(tools=["read_file", "list_directory"], on_interrupt="rerun"),
    ],
)

app = App()
app.agent("coder", coder)
