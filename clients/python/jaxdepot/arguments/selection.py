"""Picking arguments out of a call, as `static_argnums` and `donate_argnames` do."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

Arguments = tuple[tuple[Any, ...], dict[str, Any]]
Picked = dict[int | str, Any]  # by position or keyword


@dataclass(frozen=True)
class Selection:
    """Some of a function's parameters, each by position and by name where it has both."""

    numbers: tuple[int, ...] = ()
    names: tuple[str, ...] = ()

    def __contains__(self, place: int | str) -> bool:
        return place in self.numbers or place in self.names

    def split(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> tuple[Arguments, Picked]:
        """Return the arguments that are not selected, and those that are."""
        count = len(args)
        picked: Picked = {i % count: args[i] for i in self.numbers if -count <= i < count}
        picked |= {name: kwargs[name] for name in self.names if name in kwargs}
        rest = tuple(arg for i, arg in enumerate(args) if i not in picked)
        return (rest, {name: kwargs[name] for name in kwargs if name not in picked}), picked

    @staticmethod
    def merge(rest: Arguments, picked: Picked) -> Arguments:
        """Undo `split`."""
        args = list(rest[0])
        for number in sorted(key for key in picked if isinstance(key, int)):
            args.insert(number, picked[number])
        return tuple(args), rest[1] | {k: v for k, v in picked.items() if isinstance(k, str)}


def parameter_names(fn: Callable[..., Any]) -> tuple[str, ...]:
    """Return the names of a function's positional parameters, where it tells them."""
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
