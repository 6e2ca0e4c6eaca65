"""Finds a policy by its name, or in a user's file."""

import hashlib
import importlib.util
import inspect
import sys
from pathlib import Path

from wayline.errors import SettingsError
from wayline.taxi.dispatch.greedy import Greedy
from wayline.taxi.dispatch.optimal import Optimal
from wayline.taxi.dispatch.policy import Policy

BUILT_IN: dict[str, type[Policy]] = {"greedy": Greedy, "optimal": Optimal}


def find_policy(name: str, folder: Path) -> type[Policy]:
    if name in BUILT_IN:
        return BUILT_IN[name]
    file, _, class_name = name.rpartition(":")
    path = (folder / file).resolve()
    module_name = f"wayline_policy_{hashlib.sha256(bytes(path)).hexdigest()[:12]}"
    spec = importlib.util.spec_from_file_location(module_name, path) if file.endswith(".py") else None
    if spec is None or spec.loader is None:
        raise SettingsError(f"There is no policy {name}. Use {', '.join(BUILT_IN)}, or your own as file.py:Class.")
    if not path.is_file():
        raise SettingsError(f"Policy {name}: there is no file {path}. Its path starts at the dataset file.")
    module = sys.modules[module_name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        raise SettingsError(f"Policy {name}: {path} cannot be loaded. {type(error).__name__}: {error}") from error
    found = getattr(module, class_name, None)
    if not (inspect.isclass(found) and issubclass(found, Policy)) or inspect.isabstract(found):
        raise SettingsError(
            f"Policy {name}: {path} must define {class_name} as a subclass of wayline.taxi.dispatch.Policy "
            "with an assign method."
        )
    return found
