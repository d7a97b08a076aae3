"""A user's own embedder, head, attention layer or loss, known by its code."""

import ast
import dis
import hashlib
import inspect
import sys
import textwrap
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from qa_lib.errors import InputError

# What Python itself puts into a class
BOOKKEEPING = (
    "__annot",
    "__dict__",
    "__doc__",
    "__firstlineno__",
    "__module__",
    "__static",
    "__weakref__",
    "_abc_",
)


@dataclass(frozen=True)
class Part:
    name: str
    digest: str  # of its code, and of all that this uses of the user's
    code: Any = field(default=None, compare=False, repr=False)  # None in a stored run, which holds no code

    @classmethod
    def of(cls, setting: str, value: Any) -> "Part":
        if isinstance(value, Part):
            return value
        if isinstance(value, Mapping) and value.keys() == {"name", "digest"}:
            return cls(**value)
        maker = value.func if isinstance(value, partial) else value
        if not callable(maker) or (setting != "loss" and not hasattr(maker, "__name__")):
            kind = "a function" if setting == "loss" else "a class, and not an object made from it"
            raise InputError(f"{setting} must be {kind}: it is {value!r:.40}.")
        return cls(getattr(maker, "__name__", type(maker).__name__), digest_of(value), value)

    def stored(self) -> dict[str, str]:
        return {"name": self.name, "digest": self.digest}

    def require(self, setting: str) -> Any:
        if self.code is None:
            raise InputError(
                f"This reader has your own {setting}, {self.name}, and a stored run holds no code. Define "
                f"it, and pass it again: qa.Reader.load(folder, {setting}={self.name})."
            )
        return self.code


def digest_of(thing: Any) -> str:
    return hashlib.sha256("\n".join(_described(thing, {})).encode()).hexdigest()[:20]


def patches(package: str) -> dict[str, str]:
    """The user's code that stands in for ours in the loaded modules of a package, by its place."""
    found: dict[str, str] = {}
    for module in [each for name, each in list(sys.modules.items()) if name.startswith(package)]:
        classes = [
            x for x in vars(module).values() if isinstance(x, type) and x.__module__ == module.__name__
        ]
        owners: list[Any] = [module, *classes]
        for owner in owners:
            members = (each for each in vars(owner).items() if isinstance(each[1], type | FunctionType))
            found |= {f"{owner.__name__}.{name}": digest_of(each) for name, each in members if _is_own(each)}
    return found


def _is_own(thing: Any) -> bool:
    module = thing.__name__ if isinstance(thing, ModuleType) else thing.__module__
    package = (module or "__main__").partition(".")[0]
    folders = Path(getattr(sys.modules.get(package), "__file__", None) or "").parts
    installed = package != "__main__" and not {"site-packages", "dist-packages"}.isdisjoint(folders)
    return not (installed or package == "qa_lib" or package in sys.stdlib_module_names)


def _described(thing: Any, seen: dict[int, Any]) -> Iterator[str]:
    """Its source without comments, and then that of each helper, base class and constant that it uses."""
    if isinstance(thing, str | bytes | int | float | None):
        yield repr(thing)
        return
    if id(thing) in seen:
        return
    seen[id(thing)] = thing  # which keeps its id from being used again
    inside: list[Any] = []
    if isinstance(thing, ModuleType):
        yield thing.__name__
        if _is_own(thing):
            inside = [{name: x for name, x in vars(thing).items() if not name.startswith("__")}]
    elif isinstance(thing, FunctionType) and _is_own(thing):
        yield _source(thing)
        cells = [cell.cell_contents for cell in thing.__closure__ or ()]
        used = [thing.__globals__[name] for name in _globals(thing.__code__) if name in thing.__globals__]
        inside = [thing.__defaults__, thing.__kwdefaults__, *cells, *used]
    elif isinstance(thing, type) and _is_own(thing):
        members = {name: x for name, x in vars(thing).items() if not name.startswith(BOOKKEEPING)}
        inside = [thing.__bases__, members]
    elif isinstance(thing, partial):
        inside = [thing.func, thing.args, thing.keywords]
    elif isinstance(thing, staticmethod | classmethod | property):
        inside = [getattr(thing, "__func__", None) or thing.fget]  # type: ignore[union-attr]
    elif isinstance(thing, Mapping):
        inside = list(thing.items())
    elif isinstance(thing, list | tuple | set | frozenset):
        inside = sorted(thing, key=repr) if isinstance(thing, set | frozenset) else list(thing)
    elif isinstance(thing, type) or inspect.isroutine(thing):
        yield f"{thing.__module__}.{thing.__qualname__}"
        inside = [getattr(thing, "__wrapped__", None)]  # a library's decorator may hold the user's function
    elif hasattr(thing, "tolist"):  # an array or a tensor
        yield repr(thing.tolist())
    else:
        inside = [type(thing), getattr(thing, "__dict__", None) or repr(thing).partition(" at 0x")[0]]
    for each in inside:
        yield from _described(each, seen)


def _source(function: FunctionType) -> str:
    with suppress(OSError, SyntaxError):
        if function.__name__ != "<lambda>":  # whose source is its whole line
            return ast.unparse(ast.parse(textwrap.dedent(inspect.getsource(function.__code__))))
    return _bytecode(function.__code__)


def _bytecode(code: CodeType) -> str:
    constants = [_bytecode(each) if isinstance(each, CodeType) else each for each in code.co_consts]
    return repr([code.co_code, code.co_names, constants])


def _globals(code: CodeType) -> Iterator[str]:
    yield from (step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL")
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _globals(inner)
