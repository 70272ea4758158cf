"""Tells whether a user's function has been edited, in the same way on every machine."""

import ast
import inspect
import linecache
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import is_dataclass
from datetime import date, timedelta
from enum import Enum
from functools import lru_cache, partial
from numbers import Number
from types import CodeType, FunctionType, MethodType

from pytest_rageval.core.seeding import digest

_Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_NAMED = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
_parsed = lru_cache(maxsize=8)(ast.parse)


def source_digest(function: object) -> str | None:
    """Of its code, of what that uses from its own file, and of the values that it was made with.

    Comments, layout and the rest of the file make no difference. None where it has no source.
    """
    parts = _described(function, ())
    return None if parts is None else digest(parts)


def _described(value: object, within: tuple[int, ...]) -> object:
    if id(value) in within:
        return "itself"
    inner = partial(_described, within=(*within, id(value)))
    if value is None or isinstance(value, str | bytes | Number | Enum | date | timedelta | range):
        return repr(value)
    if isinstance(value, re.Pattern):
        return repr(value.pattern), value.flags
    if isinstance(value, Mapping):
        return sorted(digest(inner(key), inner(part)) for key, part in value.items())
    if isinstance(value, set | frozenset):
        return sorted(digest(inner(part)) for part in value)
    if isinstance(value, list | tuple):
        return [inner(part) for part in value]
    if isinstance(value, partial):
        return (called := inner(value.func)) and [called, inner(value.args), inner(value.keywords)]
    if isinstance(value, MethodType):
        return (called := inner(value.__func__)) and [called, _instance(value.__self__, inner)]
    if isinstance(value, FunctionType):
        cells = []
        for cell in value.__closure__ or ():
            with suppress(ValueError):  # It is empty.
                cells.append(cell.cell_contents)
        made_with = inner([cells, value.__defaults__, value.__kwdefaults__])
        return (code := _code(value.__code__)) and [code, made_with]
    if callable(value) and hasattr(value, "__wrapped__"):
        return inner(value.__wrapped__)
    # Other objects, such as clients and paths, may differ from run to run.
    return _instance(value, inner) if callable(value) or is_dataclass(value) else None


def _instance(value: object, inner: "partial[object]") -> object:
    """An object's methods and attributes."""
    if not (is_dataclass(value) or inspect.getmembers(type(value), inspect.isfunction)):
        return None
    names = [name for name in dir(value) if name == "__call__" or not name.startswith("__")]
    own = {name: inspect.getattr_static(value, name, None) for name in names}
    slots = {n: getattr(value, n, None) for n in names if inspect.ismemberdescriptor(own[n])}
    return inner(own | slots)


def _code(code: CodeType) -> list[object] | None:
    linecache.checkcache(code.co_filename)
    module = _parsed("".join(linecache.getlines(code.co_filename)))
    found: list[ast.AST] = [
        node
        for node in ast.walk(module)
        if isinstance(node, _Function)
        and getattr(node, "name", "<lambda>") == code.co_name
        and [*getattr(node, "decorator_list", ()), node][0].lineno == code.co_firstlineno
    ]
    # Several lambdas can share a line.
    found = [node for node in found if _may_be(node, code)] or found
    for node in found:  # It grows.
        used = _free_names(node)
        found += [top for top in module.body if top not in found and used & {*_bound_by(top)}]
    return [_shape(node) for node in found] or None


def _may_be(node: ast.AST, code: CodeType) -> bool:
    def traits(code: CodeType) -> object:
        constants = (traits(c) if isinstance(c, CodeType) else repr(c) for c in code.co_consts)
        return {*code.co_names, *code.co_freevars}, [*constants]

    if not isinstance(node, ast.Lambda):
        return True
    compiled = compile(ast.Expression(node), "", "eval").co_consts
    return any(isinstance(c, CodeType) and traits(c) == traits(code) for c in compiled)


def _free_names(node: ast.AST) -> set[str]:
    parts = list(ast.walk(node))
    names = [part for part in parts if isinstance(part, ast.Name)]
    own = {part.arg for part in parts if isinstance(part, ast.arg)}
    own |= {name.id for name in names if isinstance(name.ctx, ast.Store)}
    return {name.id for name in names} - own


def _bound_by(node: ast.AST) -> Iterator[str]:
    """The names that a statement defines, leaving out imports."""
    if isinstance(node, _NAMED):
        yield node.name
    elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        yield node.id
    elif not isinstance(node, ast.comprehension | ast.Lambda):
        for child in ast.iter_child_nodes(node):
            yield from _bound_by(child)


def _shape(node: object) -> object:
    """Without empty fields, as each release of Python adds some."""
    if isinstance(node, list):
        return [_shape(part) for part in node]
    if not isinstance(node, ast.AST):
        return repr(node)
    fields = {key: _shape(part) for key, part in ast.iter_fields(node) if part not in (None, [])}
    return [type(node).__name__, fields]
