"""The source imports no package that it gets only by way of another."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions

from tests.support import ROOT


def canonical(requirement):
    return re.sub(r"[-_.]+", "-", re.match(r"[\w.-]+", requirement)[0]).lower()


def imported_packages(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


def test_every_imported_package_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    groups = [project["dependencies"], *project["optional-dependencies"].values()]
    declared = {canonical(requirement) for group in groups for requirement in group}
    providers = packages_distributions()
    importers = {
        package: path.relative_to(ROOT)
        for folder in ("flue_workers", "api")
        for path in (ROOT / folder).rglob("*.py")
        for package in imported_packages(path)
        if package not in (*sys.stdlib_module_names, "flue_workers", "flue_api")
    }
    assert "kombu" in importers
    undeclared = {
        package: path
        for package, path in importers.items()
        if declared.isdisjoint(map(canonical, providers.get(package, [package])))
    }
    assert not undeclared
