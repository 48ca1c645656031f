"""Tells the user's own files from those of Python, of installed packages and of this project."""

import site
import sysconfig
from functools import cache
from importlib.util import find_spec
from pathlib import Path


def is_users_file(filename: str) -> bool:
    return not filename.startswith("<") and _library_folders().isdisjoint(Path(filename).resolve().parents)


@cache
def _library_folders() -> frozenset[Path]:
    installed = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    specs = filter(None, map(find_spec, ("flue_workers", "flue_api")))
    ours = [folder for spec in specs for folder in spec.submodule_search_locations or ()]
    return frozenset(Path(folder).resolve() for folder in (*installed, *ours))
