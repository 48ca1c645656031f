"""What can be checked of the image and of Compose's environment without a Docker engine."""

import json
import re
import tomllib

from tests.cli.test_compose import SECRETS, config  # noqa: F401
from tests.support import ROOT


def test_the_image_can_export_traces():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    [installed] = re.findall(r"pip install .*/src\[(.*)\]", (ROOT / "Dockerfile").read_text())
    assert "otel" in extras and "otel" in installed.split(",")


def test_compose_passes_a_model_on_only_if_one_is_set(config):  # noqa: F811
    def model(env):
        return json.loads(config(SECRETS | env).stdout)["services"]["worker"]["environment"].get("MODEL")

    assert (model({}), model({"MODEL": "test"})) == (None, "test")
