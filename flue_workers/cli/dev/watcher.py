"""Notices that one of the app's files was saved. It polls, because the supervisor may have no threads."""

import time
from contextlib import suppress
from pathlib import Path

from flue_workers.pool.app_summary import TrialImport

#: Files such as these, if the app reads them as it is imported, are prompts and configuration.
_TEXT = {".md", ".txt", ".jinja", ".jinja2", ".j2", ".yaml", ".yml", ".toml"}
_POLL_SECONDS = 0.15


class Watcher:
    def __init__(self, trial: TrialImport) -> None:
        self._folders: set[Path] = set()
        self._texts: set[Path] = set()
        self._served: dict[Path, tuple[int, int]] = {}
        self._next_poll = 0.0
        self.add(trial)

    def add(self, trial: TrialImport) -> None:
        """Watch what it read, and each module's neighbours, which a tool may import only when it runs."""
        known = self._scan()
        paths = [Path(name) for name in trial.files]
        self._folders |= {path.parent for path in paths if path.suffix == ".py"}
        self._texts |= {path for path in paths if path.suffix in _TEXT}
        self._last = self._scan()
        # A file that was saved since the import began counts as changed, though it is only now watched.
        as_read = {path: stamp for path, stamp in self._last.items() if stamp[0] < trial.started_at * 1e9}
        self._served |= {path: stamp for path, stamp in as_read.items() if path not in known}

    def changes(self) -> list[Path]:
        """The files that differ from the last call that found any. It waits for a save to be complete."""
        if (began := time.monotonic()) < self._next_poll:
            return []
        before, self._last = self._last, self._scan()
        # An app with thousands of files is polled less often, so that this never takes much of a core.
        self._next_poll = began + max(_POLL_SECONDS, 20 * (time.monotonic() - began))
        if before != self._last:
            return []
        changed = {path for path, _ in self._served.items() ^ self._last.items()}
        self._served = self._last.copy()
        return sorted(changed)

    def _scan(self) -> dict[Path, tuple[int, int]]:
        stamps = {}
        for path in (*self._texts, *(path for folder in self._folders for path in folder.glob("[!.]*.py"))):
            with suppress(OSError):
                status = path.stat()
                stamps[path] = (status.st_mtime_ns, status.st_size)
        return stamps
