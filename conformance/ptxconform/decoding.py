"""Builds dataclasses from parsed JSON, checking every type. Unknown keys are passed over."""

from collections.abc import Callable
from dataclasses import is_dataclass
from enum import Enum
from functools import cache
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints


@cache
def decoder(kind: Any) -> Callable[[Any], Any]:
    """The function raises TypeError or ValueError for a value that is not of that kind."""
    origin, arguments = get_origin(kind), get_args(kind)
    if kind is Any:
        return lambda value: value
    if origin is UnionType:
        present = decoder(arguments[0])
        return lambda value: None if value is None else present(value)
    if origin is list:
        item = decoder(arguments[0])
        return lambda value: [item(each) for each in _checked(value, list)]
    if origin is dict:
        entry = decoder(arguments[1])
        return lambda value: {key: entry(each) for key, each in _checked(value, dict).items()}
    if isinstance(kind, type) and is_dataclass(kind):
        fields = {name: decoder(hint) for name, hint in get_type_hints(kind).items()}
        return lambda value: kind(
            **{key: fields[key](each) for key, each in _checked(value, dict).items() if key in fields}
        )
    return kind if issubclass(kind, Enum) else lambda value: _checked(value, kind)


def _checked(value: Any, kind: type) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"{value!r:.40} stands where a {kind.__name__} belongs")
    return value
