"""Find the user's `App` from the APP argument."""

import importlib
import importlib.util
import sys
import traceback
from pathlib import Path
from types import ModuleType

from flue_workers import App
from flue_workers.errors import SetupError

FORMS = "APP is a file such as my_agent.py, or module:name."


def load_app(target: str) -> App:
    """`target` is a file or a module, followed by `:name` unless it holds exactly one `App`."""
    source, _, name = (target, "", "") if target.endswith(".py") else target.partition(":")
    try:
        module = _import_file(Path(source)) if source.endswith(".py") else _import_module(source)
    except SetupError:
        raise
    except Exception as error:
        raise SetupError(
            f"Importing {source} failed{_place(error, source)}: {type(error).__name__}: "
            f"{str(error).rstrip('.')}. Fix that; FLUE_LOG_LEVEL=DEBUG shows the traceback."
        ) from error
    app = _named_app(module, source, name) if name else _only_app(module, source)
    if not app.agents:
        raise SetupError(f'The App in {source} has no agents. Add one with app.agent("name", agent).')
    return app


def _import_file(path: Path) -> ModuleType:
    if not path.is_file():
        raise SetupError(f"There is no file {path}. {FORMS}")
    path = path.resolve()
    sys.path.insert(0, str(path.parent))
    # Under its own name, a neighbour that imports it gets this module and not a second copy.
    name = f"_flue_app_{path.stem}" if path.stem in sys.modules else path.stem
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader  # Always there for a .py file.
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _import_module(name: str) -> ModuleType:
    missing = SetupError(f"There is no module {name!r}. {FORMS}")
    if not all(name.split(".")):
        raise missing
    sys.path.insert(0, str(Path.cwd()))
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if f"{name}.".startswith(f"{error.name}."):
            raise missing from None
        raise


def _named_app(module: ModuleType, source: str, name: str) -> App:
    app = getattr(module, name, None)
    if not isinstance(app, App):
        raise SetupError(f"{source} has no flue_workers.App named {name!r}. Check the name after the colon.")
    return app


def _only_app(module: ModuleType, source: str) -> App:
    names = {id(value): name for name, value in vars(module).items() if isinstance(value, App)}
    if not names:
        raise SetupError(f"{source} has no flue_workers.App. Add `app = App()` and register an agent on it.")
    if len(names) > 1:
        choices = " or ".join(f"{source}:{name}" for name in names.values())
        raise SetupError(f"{source} has more than one App. Choose {choices}.")
    return _named_app(module, source, *names.values())


def _place(error: Exception, source: str) -> str:
    """Name the line of the user's own module that led to the error."""
    stem = Path(source).stem if source.endswith(".py") else source.rpartition(".")[2]
    frames = [
        frame for frame in traceback.extract_tb(error.__traceback__) if Path(frame.filename).stem == stem
    ]
    return f" at line {frames[-1].lineno}" if frames else ""
