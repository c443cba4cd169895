"""A program in the normal form that identity, tracing and calling all work on."""

import functools
import inspect
import types
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from jaxdepot import filtering, jax_private
from jaxdepot.program import Arguments, Program


@dataclass(frozen=True)
class Selection:
    """Some of a function's parameters, each by position and by name where it has both."""

    numbers: tuple[int, ...] = ()
    names: tuple[str, ...] = ()

    def split(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple[Arguments, "Picked"]:
        """Return the arguments that are not selected, and those that are."""
        count = len(args)
        picked: Picked = {i % count: args[i] for i in self.numbers if -count <= i < count}
        picked |= {name: kwargs[name] for name in self.names if name in kwargs}
        rest = tuple(arg for i, arg in enumerate(args) if i not in picked)
        return (rest, {name: kwargs[name] for name in kwargs if name not in picked}), picked

    @staticmethod
    def merge(rest: Arguments, picked: "Picked") -> Arguments:
        """Undo `split`."""
        args = list(rest[0])
        for number in sorted(key for key in picked if isinstance(key, int)):
            args.insert(number, picked[number])
        return tuple(args), rest[1] | {k: v for k, v in picked.items() if isinstance(k, str)}


Picked = dict[int | str, Any]  # by position or keyword


@dataclass(frozen=True, eq=False)
class Call:
    """A program in normal form: however the options were spelled, equal calls look equal."""

    name: str
    fn: Callable[..., Any]  # with an outermost `jax.jit` taken off
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    parameters: tuple[str, ...]  # the names of the leading positional parameters, where known
    static: Selection  # of the arguments that were passed
    donated: Selection
    options: dict[str, Any]  # the other jit options, less those at their defaults
    pack: bool
    filters: bool = False  # whether leaves that are no arrays are static, and so come wrapped

    @classmethod
    def of(cls, program: Program) -> "Call":
        fn, options = _inherit(program.fn)
        for kind in ("static", "donate"):
            if {f"{kind}_argnums", f"{kind}_argnames"} & program.jit_options.keys():
                options.pop(f"{kind}_argnums", None)
                options.pop(f"{kind}_argnames", None)
        options |= program.jit_options
        parameters = parameter_names(fn)
        passed = len(program.args), program.kwargs
        static = _passed(select(options, "static", parameters), *passed)
        donated = _passed(select(options, "donate", parameters), *passed)
        others = {
            name: value
            for name, value in sorted(options.items())
            if not name.startswith(("static_arg", "donate_arg"))
            and name != "inline"
            and value is not None
            and value is not False
        }
        args, kwargs, pack = program.args, program.kwargs, bool(program.pack)
        if filters := static == Selection() and filtering.is_filter_jit(fn):
            args, kwargs = filtering.wrap((args, kwargs))
        return cls(
            program.name, fn, args, kwargs, parameters, static, donated, others, pack, filters
        )

    def apply(self, /, *args: Any, **kwargs: Any) -> Any:
        """Call the function on arguments that are in the form of this call's own."""
        if not self.filters:
            return self.fn(*args, **kwargs)
        args, kwargs = filtering.unwrap((args, kwargs))
        return filtering.wrap(self.fn(*args, **kwargs))

    @property
    def dynamic(self) -> Arguments:
        """The arguments that are traced."""
        return self.static.split(self.args, self.kwargs)[0]

    @property
    def statics(self) -> Picked:
        return self.static.split(self.args, self.kwargs)[1]


def parameter_names(fn: Callable[..., Any]) -> tuple[str, ...]:
    try:
        parameters = inspect.signature(fn).parameters.values()
    except (TypeError, ValueError):
        return ()
    return tuple(p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD)


def select(options: Mapping[str, Any], kind: str, parameters: Sequence[str]) -> Selection:
    """Read `KIND_argnums` and `KIND_argnames`. Given one, infer the other, as `jax.jit` does."""
    numbers, names = options.get(f"{kind}_argnums"), options.get(f"{kind}_argnames")
    numbers = (numbers,) if isinstance(numbers, int) else numbers
    names = (names,) if isinstance(names, str) else names
    if numbers is None:
        numbers = [i for i, name in enumerate(parameters) if name in (names or ())]
    elif names is None:
        names = [name for i, name in enumerate(parameters) if i in numbers]
    return Selection(tuple(numbers), tuple(names or ()))


def _passed(selection: Selection, count: int, keywords: Iterable[str]) -> Selection:
    numbers = {i % count for i in selection.numbers if -count <= i < count}
    return Selection(tuple(sorted(numbers)), tuple(sorted(set(selection.names) & set(keywords))))


def _inherit(fn: Callable[..., Any]) -> tuple[Callable[..., Any], dict[str, Any]]:
    """Return the function to trace, and the jit options that it brings."""
    if parts := jax_private.jit_parts(fn):
        return parts
    if type(fn).__name__ == "JitWrapped" and hasattr(fn, "jitted_fn"):
        # `nnx.jit` refills a model that it donates, which compiled code cannot do.
        return fn, {k: v for k, v in _inherit(fn.jitted_fn)[1].items() if "static_" in k}
    if isinstance(fn, types.MethodType):
        inner, bound = fn.__func__, 1
    elif type(fn) is functools.partial:
        inner, bound = fn.func, len(fn.args)
    elif jax_private.jit_parts(inspect.getattr_static(type(fn), "__call__", None)):
        inner, bound = type(fn).__call__, 1
    else:
        return fn, {}
    # The inner jit stays in place, since it decides how the bound arguments are traced.
    options = {k: v for k, v in _inherit(inner)[1].items() if "_arg" in k}
    for name in options.keys() & {"static_argnums", "donate_argnums"}:
        options[name] = tuple(
            i - bound if i >= 0 else i for i in options[name] if not 0 <= i < bound
        )
    return fn, options
