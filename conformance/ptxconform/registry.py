"""Finds the function that serves a census family, so that adding a family edits no list."""

import importlib
import pkgutil
from collections.abc import Callable
from typing import Generic, TypeVar

Function = TypeVar("Function")


class Registry(Generic[Function]):
    """Used as a decorator by the modules of one package, which are imported on the first look-up."""

    def __init__(self, package: str) -> None:
        self._package = package
        self._functions: dict[str, Function] = {}
        self._imported = False

    def __call__(self, *families: str) -> Callable[[Function], Function]:
        def register(function: Function) -> Function:
            self._functions.update(dict.fromkeys(families, function))
            return function

        return register

    def get(self, family: str) -> Function | None:
        if family not in self._functions and not self._imported:
            for module in pkgutil.iter_modules(importlib.import_module(self._package).__path__):
                importlib.import_module(f"{self._package}.{module.name}")
            self._imported = True
        return self._functions.get(family)
