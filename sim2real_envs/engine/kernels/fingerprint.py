"""A digest of what compiled code depends on, which ignores docstrings, comments, lines and paths.

A stale kernel is a silent wrong result, so the digest takes in too much rather than too little.
"""

import dis
import hashlib
import sys
import weakref
from collections.abc import Iterator
from enum import Enum
from functools import cache, partial
from types import CodeType, FunctionType, ModuleType
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core.datamodel import default_manager
from numba.core.dispatcher import Dispatcher
from numba.extending import _Intrinsic

_LIBRARIES = {"numba", "llvmlite", "numpy", *sys.stdlib_module_names}
_VERSIONS = numba.__version__, llvmlite.__version__, np.__version__, sys.version
_CALL_FLAGS = 0x2F  # of `co_flags`, without the one that tells of a docstring


def fingerprint(*roots: object) -> str:
    """Of the roots, and of all the functions and values that they read, however indirectly."""
    digest = hashlib.sha256()
    seen: dict[int, tuple[int, object]] = {}  # holds each object, so that its id stays its own

    def add(value: object) -> None:
        if callable(value):  # only these refer back to themselves
            if id(value) in seen:
                return digest.update(b"@%d;" % seen[id(value)][0])
            seen[id(value)] = len(seen), value
        parts = _parts(value)
        if isinstance(parts, bytes):
            return digest.update(b"%d:" % len(parts) + parts)
        digest.update(f"{type(value).__name__}[{len(parts)}]".encode())
        for part in parts:
            add(part)

    add((_VERSIONS, roots))
    return digest.hexdigest()


def _parts(value: Any) -> bytes | list[Any]:
    """What makes `value` what it is: its bytes, or the values that it is made of."""
    if type(value) in (str, int, float, bool):
        return repr(value).encode()
    if isinstance(value, np.ndarray | np.generic):
        return [value.dtype, value.shape, value.strides, value.tobytes()]
    if isinstance(value, tuple | list):
        return [type(value), *value]
    if isinstance(value, dict):
        return list(value.items())
    if isinstance(value, set | frozenset):
        return sorted(map(fingerprint, value))
    if isinstance(value, Enum):
        return [type(value), value.name]
    if isinstance(value, ModuleType):  # the function that names it adds the members that it reads
        return [value.__name__]
    if isinstance(value, numba.types.Type):
        return [type(value), value.key, None if _is_library(type(value)) else _members(value)]
    if isinstance(value, weakref.ref):  # the key of a function that is passed as an argument
        return [value()]
    if isinstance(value, Dispatcher):
        return [value.py_func, value.targetoptions, value.locals]
    if isinstance(value, _Intrinsic):
        # No function names the types and overloaded operators that go with it, so take them all.
        module = sys.modules[value._defn.__module__]
        return [value._defn, None if _is_library(value._defn) else _whole(module)]
    if isinstance(value, type | FunctionType):
        name = [value.__module__, value.__qualname__]  # a cached kernel imports them when loaded
        if _is_library(value):
            return name
        return name + (_of_class(value) if isinstance(value, type) else _of_function(value))
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if value is default_manager:  # Numba's own table, which `register_model` is bound to
        return []
    if callable(value) and hasattr(value, "__wrapped__"):
        return [value.__wrapped__]
    return repr(value).encode()  # one that holds an address is merely never found again


def _is_library(value: type | FunctionType | ModuleType) -> bool:
    """Whether its code is settled by `_VERSIONS`."""
    module = value.__name__ if isinstance(value, ModuleType) else value.__module__
    return module.partition(".")[0] in _LIBRARIES


def _members(owner: object) -> dict[str, object]:
    return {name: each for name, each in vars(owner).items() if not name.startswith("_")}


@cache
def _whole(module: ModuleType) -> type:
    """The module's contents as a class, which is visited once however many intrinsics lead here."""
    contents = {name: each for name, each in vars(module).items() if not name.startswith("__")}
    return type("Module", (), {"contents": contents})


def _of_class(cls: Any) -> list[Any]:
    if Enum in cls.__mro__:
        return [cls.__bases__, {name: each.value for name, each in cls.__members__.items()}]
    if hasattr(cls, "_fields"):  # a NamedTuple
        return [cls._fields, cls._field_defaults]
    methods = [each for each in vars(cls).values() if isinstance(each, FunctionType)]
    return [cls.__bases__, methods, _members(cls)]


def _of_function(function: FunctionType) -> list[Any]:
    code, names = _of_code(function.__code__)
    cells = [cell.cell_contents for cell in function.__closure__ or ()]
    given = [function.__defaults__, function.__kwdefaults__, cells]
    read = {name: function.__globals__[name] for name in names if name in function.__globals__}
    return [code, given, read, list(_read_from_modules([*cells, *read.values()], names))]


def _read_from_modules(values: list[Any], names: list[str], *above: ModuleType) -> Iterator[Any]:
    for module in values:
        if isinstance(module, ModuleType) and module not in above and not _is_library(module):
            read = {name: vars(module)[name] for name in names if name in vars(module)}
            yield read
            yield from _read_from_modules(list(read.values()), names, module, *above)


@cache
def _of_code(code: CodeType) -> tuple[str, list[str]]:
    """A digest of the bytecode, and the global and attribute names in it and in its inner code."""
    bytecode, constants, names = bytearray(code.co_code), [], set(code.co_names)
    high = 0
    for at, operation in enumerate(bytecode[::2]):  # `dis` would take ten times as long
        if operation in dis.hasconst:  # by value, because a docstring shifts their numbers
            constant = code.co_consts[high | bytecode[2 * at + 1]]
            if isinstance(constant, CodeType):
                constant, inner_names = _of_code(constant)
                names.update(inner_names)
            constants.append(constant)
            bytecode[2 * at + 1] = 0
        high = (high | bytecode[2 * at + 1]) << 8 if operation == dis.EXTENDED_ARG else 0
    arguments = code.co_argcount, code.co_kwonlyargcount, code.co_flags & _CALL_FLAGS
    variables = code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars
    handlers = getattr(code, "co_exceptiontable", b"")  # Python 3.10 has them in the bytecode
    described = repr((bytecode, constants, arguments, variables, handlers))
    return hashlib.sha256(described.encode()).hexdigest(), sorted(names)
