"""Find the user's `App` from the APP argument."""

import ast
import importlib
import importlib.util
import sys
import traceback
from pathlib import Path
from types import ModuleType

from flue_workers import App
from flue_workers.errors import SetupError
from flue_workers.user_code import is_users_file

FORMS = "APP is a file such as my_agent.py, or module:name."


def load_app(target: str) -> App:
    """`target` is a file or a module, followed by `:name` unless it holds exactly one `App`."""
    source, _, name = (target, "", "") if target.endswith(".py") else target.partition(":")
    try:
        module = _import_file(Path(source)) if source.endswith(".py") else _import_module(source)
    except SetupError:
        raise
    except (Exception, SystemExit) as error:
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
    if (root := _import_root(path)) != path.parent:
        sys.path.insert(0, str(root))
        dotted = ".".join(path.relative_to(root).with_suffix("").parts)
        return importlib.import_module(dotted.removesuffix(".__init__"))
    # Under its own name, a neighbour that imports it gets this module and not a second copy.
    name = f"_flue_app_{path.stem}" if path.stem in sys.modules else path.stem
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader  # Always there for a .py file.
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _import_root(path: Path) -> Path:
    """The folder that holds the file's outermost package, or the file's own folder if it is in none."""
    imports = [
        node for node in ast.walk(ast.parse(path.read_bytes(), path)) if isinstance(node, ast.ImportFrom)
    ]
    # A package needs no __init__.py, but then only a relative import shows that it is one.
    depth = min(max((node.level for node in imports), default=0), len(path.parents) - 1)
    root = path.parents[depth]
    while (root / "__init__.py").is_file() and "." not in root.name and root != root.parent:
        root = root.parent
    return root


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


def _place(error: BaseException, source: str) -> str:
    """Name the last line of the user's own code that led to the error."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if is_users_file(frame.filename)]
    if not frames:
        return ""
    file = Path(frames[-1].filename)
    stem = Path(source).stem if source.endswith(".py") else source.rpartition(".")[2]
    return f" at line {frames[-1].lineno}" + ("" if file.stem == stem else f" of {file.name}")
