"""What `functools.lru_cache` and `functools.cached_property` have stored.

Stored results stay out of the key, which must not change when a function is called. But one may
be stale, or changed in place, so the audit and the robot each check them.
"""

import functools
import gc
from collections.abc import Callable
from typing import Any, NamedTuple

LRU_CACHE = type(functools.lru_cache(len))


class MemoEntry(NamedTuple):
    """One stored result, with the arguments that gave it."""

    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    result: Any


class Memo(NamedTuple):
    """The stored results of one function."""

    label: str
    function: Any
    entries: Callable[[], list[MemoEntry]]
    clear: Callable[[], object]
    is_full: Callable[[], bool] = lambda: False
    bound: tuple[Any, ...] = ()  # what the function takes ahead of an entry's arguments


def property_memo(label: str, instance: Any, descriptor: Any) -> Memo:
    """Return the memo of one object's `cached_property`."""
    name = descriptor.attrname

    def entries() -> list[MemoEntry]:
        return [MemoEntry((), {}, vars(instance)[name])] if name in vars(instance) else []

    clear = functools.partial(vars(instance).pop, name, None)
    return Memo(label, descriptor.func, entries, clear, bound=(instance,))


def function_memo(label: str, wrapper: Any) -> Memo:
    """Return the memo of a function under `lru_cache`."""
    entries, info = functools.partial(_entries, label, wrapper), wrapper.cache_info
    clear, size = wrapper.cache_clear, info().maxsize
    return Memo(label, wrapper.__wrapped__, entries, clear, lambda: info().currsize == size)


def _entries(label: str, wrapper: Any) -> list[MemoEntry]:
    """Read an `lru_cache`, which shows its entries to the garbage collector alone."""
    if not (info := wrapper.cache_info()).currsize:
        return []
    held = gc.get_referents(wrapper)
    table = [item for item in held if type(item) is dict and item is not vars(wrapper)][-1]
    mark = [item for item in held if type(item) is object][-1]
    pairs = [*table.items()]
    if info.maxsize is not None:  # the table holds links, which show as a key, then a result
        links = [item for item in held if item is not type(next(iter(table.values())))]
        start = 1 if links[0] is LRU_CACHE else 0
        pairs = [*zip(links[start::2], links[start + 1 :: 2], strict=False)][: len(table)]
    if {id(key) for key, _ in pairs} != set(map(id, table)) or len(table) != info.currsize:
        raise LookupError(f"this Python hides what {label} has cached")
    return [_entry(key, result, mark, wrapper.cache_parameters()["typed"]) for key, result in pairs]


def _entry(key: Any, result: Any, mark: object, typed: bool) -> MemoEntry:
    items, typed = (key, typed) if type(key) is tuple else ((key,), False)
    count = next((i for i, item in enumerate(items) if item is mark), None)
    if count is None:
        return MemoEntry(items[: len(items) // 2] if typed else items, {}, result)
    rest = items[count + 1 :]
    rest = rest[: (len(rest) - count) // 3 * 2] if typed else rest
    return MemoEntry(items[:count], dict(zip(rest[::2], rest[1::2], strict=True)), result)
