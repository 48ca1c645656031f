"""Arguments that several commands share."""

from typing import Annotated

import typer

LOOPBACK = "127.0.0.1"
API_PORT = 8000
FLOWER_PORT = 5555

AppName = Annotated[str, typer.Argument(metavar="APP", help="Where your App is: file.py or module:name.")]
Host = Annotated[str, typer.Option(help="The address to listen on. Beyond loopback it needs a credential.")]
Port = Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on; 0 takes any free one.")]
