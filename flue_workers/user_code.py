"""Tells the user's own files from those of Python, of installed packages and of this project."""

import site
import sysconfig
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path


def is_users_file(filename: str) -> bool:
    if filename.startswith("<"):
        return False
    # A worker's start asks about thousands of files, which share far fewer folders.
    file = Path(filename)
    return _is_users_folder((file.resolve() if file.is_symlink() else file.absolute()).parent)


@lru_cache(maxsize=1024)
def _is_users_folder(folder: Path) -> bool:
    folder = folder.resolve()
    return _library_folders().isdisjoint((folder, *folder.parents))


@cache
def _library_folders() -> frozenset[Path]:
    installed = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    specs = filter(None, map(find_spec, ("flue_workers", "flue_api")))
    ours = [folder for spec in specs for folder in spec.submodule_search_locations or ()]
    return frozenset(Path(folder).resolve() for folder in (*installed, *ours))
