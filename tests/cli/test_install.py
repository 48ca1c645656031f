"""The package works when it is installed outside the checkout."""

import shutil
import subprocess
import sys
import sysconfig
import venv

import pytest

from tests.support import ROOT

MY_AGENT = """
import flue_api, flue_workers
from pydantic_ai import Agent
from pydantic_ai.models.test import TestModel

app = flue_workers.App()
app.agent("mine", Agent(TestModel(custom_output_text=f"{flue_workers.__file__} {flue_api.__file__}")))
"""


def run(*command, cwd=None):
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.fixture
def source(tmp_path):
    """A copy of the working tree's package, so that uncommitted changes are tested too."""
    copy = tmp_path / "source"
    for folder in ("flue_workers", "api"):
        shutil.copytree(ROOT / folder, copy / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / file, copy)
    return copy


def wheel(source):
    run(sys.executable, "-m", "hatchling", "build", "--target", "wheel", cwd=source)
    return next(source.glob("dist/*.whl"))


def git_url(source):
    author = ("-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false")
    for command in (["init"], ["add", "."], [*author, "commit", "--no-verify", "-m", "Copy"]):
        run("git", *command, cwd=source)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [wheel, git_url])
def test_dev_answers_from_an_installed_copy(package, source, machine, tmp_path):
    environment = tmp_path / "venv"
    venv.create(environment, symlinks=True)
    # Borrow the dependencies, which keeps the test off the network. Python does not read the .pth
    # files of a folder that was added this way, so the editable checkout stays out of sight.
    site_packages = next(environment.glob("lib/*/site-packages"))
    (site_packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    offline = ("--no-index", "--no-deps", "--no-build-isolation", "--ignore-installed")
    run(environment / "bin/python", "-m", "pip", "install", *offline, package(source), cwd=tmp_path)
    shutil.rmtree(source)

    (machine.directory / "my_agent.py").write_text(MY_AGENT)
    program = environment / "bin/flue-workers"
    machine.dev(app=machine.directory / "my_agent.py", program=program, env={"PYTHONPATH": None})
    assert machine.conversation("mine").ask("Where do you live?").split() == [
        str(site_packages / name / "__init__.py") for name in ("flue_workers", "flue_api")
    ]
