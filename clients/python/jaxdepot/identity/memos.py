"""What `functools.lru_cache` and `functools.cached_property` have stored.

Stored results stay out of the key, which must not change when a function is called. But one may
be stale, or changed in place, so the audit and the robot each check them.
"""

import functools
import gc
from typing import Any, NamedTuple, Protocol

LRU_CACHE = type(functools.lru_cache(len))


class Entry(NamedTuple):
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    result: Any


class Memo(Protocol):
    label: str
    function: Any  # whose results it holds

    def entries(self) -> list[Entry]: ...

    def recompute(self, entry: Entry) -> Any: ...

    def clear(self) -> None: ...

    def is_full(self) -> bool: ...


class CachedProperty:
    def __init__(self, label: str, instance: Any, descriptor: Any) -> None:
        self.label, self.instance, self.descriptor = label, instance, descriptor
        self.function = descriptor.func

    def entries(self) -> list[Entry]:
        stored, name = vars(self.instance), self.descriptor.attrname
        return [Entry((), {}, stored[name])] if name in stored else []

    def recompute(self, entry: Entry) -> Any:
        return self.function(self.instance)

    def clear(self) -> None:
        vars(self.instance).pop(self.descriptor.attrname, None)

    def is_full(self) -> bool:
        return False


class CachedFunction:
    def __init__(self, label: str, wrapper: Any) -> None:
        self.label, self.wrapper, self.function = label, wrapper, wrapper.__wrapped__

    def entries(self) -> list[Entry]:
        """The cache has no interface for this, but shows its entries to the garbage collector."""
        info = self.wrapper.cache_info()
        if not info.currsize:
            return []
        held = gc.get_referents(self.wrapper)
        table = [item for item in held if type(item) is dict and item is not vars(self.wrapper)][-1]
        mark = [item for item in held if type(item) is object][-1]
        if info.maxsize is not None:  # the table holds links, which show as a key, then a result
            links = [item for item in held if item is not type(next(iter(table.values())))]
            start = 1 if links[0] is LRU_CACHE else 0
            pairs = [*zip(links[start::2], links[start + 1 :: 2], strict=False)][: len(table)]
        else:
            pairs = [*table.items()]
        if {id(key) for key, _ in pairs} != set(map(id, table)) or len(table) != info.currsize:
            raise LookupError(f"this Python hides what {self.label} has cached")
        return [self._entry(key, result, mark) for key, result in pairs]

    def _entry(self, key: Any, result: Any, mark: object) -> Entry:
        items = key if type(key) is tuple else (key,)
        typed = self.wrapper.cache_parameters()["typed"] and type(key) is tuple
        count = next((i for i, item in enumerate(items) if item is mark), None)
        if count is None:
            return Entry(items[: len(items) // 2] if typed else items, {}, result)
        rest = items[count + 1 :]
        rest = rest[: (len(rest) - count) // 3 * 2] if typed else rest
        return Entry(items[:count], dict(zip(rest[::2], rest[1::2], strict=True)), result)

    def recompute(self, entry: Entry) -> Any:
        return self.function(*entry.args, **entry.kwargs)

    def clear(self) -> None:
        self.wrapper.cache_clear()

    def is_full(self) -> bool:
        info = self.wrapper.cache_info()
        return bool(info.currsize == info.maxsize)
