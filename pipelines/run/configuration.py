"""From presets, config files and typed values to checked settings."""

import difflib
import re
from collections.abc import Mapping
from importlib import resources
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import ValidationError

from features.errors import InputError
from pipelines.run.settings import Preset, Settings

S = TypeVar("S", bound=Settings)


def layered_settings(kind: type[S], config: str | Path | None, values: Mapping[str, Any]) -> S:
    """The preset, overlaid by the config file, overlaid by `values`."""
    chosen = merged(read_config(Path(config).expanduser()) if config else {}, values)
    pipeline = kind.model_fields["pipeline"].default
    if chosen.get("pipeline", pipeline) != pipeline:
        raise InputError(f"{config} holds settings for {chosen['pipeline']}, not for {pipeline}.")
    preset = chosen.setdefault("preset", "default" if chosen.get("data") else "quick")
    if preset not in get_args(Preset):
        raise InputError(f"there is no preset '{preset}'.{_hint(preset, get_args(Preset))}")
    text = resources.files("configs").joinpath(pipeline, f"{preset}.yaml").read_text("utf-8")
    return checked(kind, merged(yaml.safe_load(text) or {}, chosen))


def read_config(path: Path) -> dict[str, Any]:
    """The settings in a YAML file, unchecked."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    values = parse_yaml(text, str(path))
    if not isinstance(values, dict | None):
        raise InputError(f"{path} must hold lines of 'key: value', such as 'seed: 1'.")
    return values or {}


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, where plain YAML would silently keep only the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = [key.value for key, _ in node.value]
        for place, (key, _) in enumerate(node.value):
            if key.value in keys[:place]:
                raise yaml.MarkedYAMLError(None, None, f"'{key.value}' is repeated", key.start_mark)
        return super().construct_mapping(node, deep)


def parse_yaml(text: str, origin: str) -> Any:
    """A value typed as YAML."""
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(
            f"{origin}{line} is not valid YAML: {error.problem}. "
            "Indent with spaces, give each key once, and close every quote and bracket."
        ) from None
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{origin} is not valid YAML: {error}") from None


def merged(base: Mapping[str, Any], overlay: Mapping[str, Any]) -> dict[str, Any]:
    """`base` with `overlay` laid over it, section by section. `a.b` stands for `b` within `a`."""
    result = dict(base)
    for dotted, value in overlay.items():
        key, _, rest = str(dotted).partition(".")
        value = {rest: value} if rest else value
        below = result.get(key)
        if value is None and isinstance(below, Mapping):
            continue
        if isinstance(value, Mapping):
            value = merged(below if isinstance(below, Mapping) else {}, value)
        result[key] = value
    return result


def flattened(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings under dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in values.items():
        if isinstance(value, Mapping) and value:
            flat |= flattened(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def checked(kind: type[S], values: Mapping[str, Any]) -> S:
    """Settings from plain values, or a refusal that names each fault and the nearest valid form."""
    defaults = kind.model_construct().model_dump()
    # A heading with nothing under it, as when its lines are commented out, changes nothing.
    given = {
        k: v for k, v in values.items() if not (v is None and isinstance(defaults.get(k), dict))
    }
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        keys = list(flattened(defaults))
        faults = dict.fromkeys(_explained(fault, keys) for fault in error.errors())
        raise InputError("\n".join(faults)) from None


def _explained(fault: Mapping[str, Any], keys: list[str]) -> str:
    key, given = ".".join(part for part in fault["loc"] if isinstance(part, str)), fault["input"]
    if fault["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        key = next(iter(flattened({key: given})))
        misplaced = [each for each in keys if each.rpartition(".")[2] == key.rpartition(".")[2]]
        nearest = difflib.get_close_matches(key, misplaced or keys, 1, 0)[0]
        return f"there is no setting '{key}'. Did you mean '{nearest}'?"
    rule = fault["msg"].removeprefix("Value error, ").replace("Input should", "must")
    if isinstance(given, Mapping):
        return f"{key or 'settings'}: {rule}."
    choices = re.findall(r"'([^']*)'", fault.get("ctx", {}).get("expected", ""))
    return f"{key}: {rule}, got {given!r}.{_hint(given, choices)}"


def _hint(given: Any, choices: Any) -> str:
    nearest = difflib.get_close_matches(str(given).lower(), choices, 1, 0)
    return f" Did you mean '{nearest[0]}'?" if nearest else ""
