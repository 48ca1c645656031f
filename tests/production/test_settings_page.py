"""docs/settings.md lists every setting and limit, with its true default."""

import inspect
import re

from flue_workers import App
from flue_workers.settings import Settings
from tests.support import ROOT

PAGE = (ROOT / "docs/settings.md").read_text()


def listed(name_pattern):
    return dict(re.findall(rf"(?m)^\| `({name_pattern})` \| (unset|`[^`]+`)", PAGE))


def as_written(default):
    text = ",".join(default) if isinstance(default, list) else default
    return "unset" if text in (None, "") else f"`{text}`"


def test_every_setting_is_listed_with_its_default():
    fields = Settings.model_fields
    assert listed(r"FLUE_\w+") == {
        f"FLUE_{name.upper()}": as_written(fields[name].default) for name in fields
    }


def test_every_numeric_option_of_an_agent_is_listed_with_its_default():
    options = inspect.signature(App.agent).parameters.values()
    numeric = [each for each in options if each.annotation in (int, float, int | None, float | None)]
    assert listed("[a-z_]+") == {each.name: as_written(each.default) for each in numeric}


def test_every_variable_that_the_source_names_is_on_the_page():
    sources = [
        path.read_text() for folder in ("flue_workers", "api") for path in (ROOT / folder).rglob("*.py")
    ]
    assert set(re.findall(r"\bFLUE_[A-Z_]+\b", " ".join(sources))) <= set(re.findall(r"FLUE_[A-Z_]+", PAGE))
