"""Reads YAML as people write it, with errors that name the line."""

import re
from pathlib import Path
from typing import Any

import yaml

from wayline.errors import SettingsError
from wayline.reading.decoding import decoded

# Text copied from a web page has no-break spaces, which YAML does not take for indentation or after a colon.
_COPIED_SPACES = re.compile(r"(?m)^[- \u00a0]+|[ \u00a0]*[:,][ \u00a0]+")


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        text = decoded(path.read_bytes())
        values = yaml.load(_COPIED_SPACES.sub(lambda found: found[0].replace("\u00a0", " "), text), _Loader)
    except OSError as error:
        raise SettingsError(f"cannot read {path}: {error.strerror}") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else "?"
        raise SettingsError(
            f"{path}, line {line}: {error.problem}. The file must be YAML, indented with spaces."
        ) from None
    except (yaml.YAMLError, ValueError) as error:
        raise SettingsError(f"{path} is not a YAML file: {str(error).splitlines()[0]}") from None
    if not isinstance(values, dict):
        raise SettingsError(f"{path} must be a YAML file with lines such as `name: metrobus`")
    return values


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key. Leaves `off`, `no`, `007` and `06:00` as text, which YAML 1.1 would not."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"{key.value} is given twice", problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        if kind is yaml.ScalarNode and re.fullmatch(r"(?i)yes|no|on|off|0\d+|\d+(:\d+)+", value):
            return self.DEFAULT_SCALAR_TAG
        return super().resolve(kind, value, implicit)
