"""Gathering requirements from the library code that runs in a trace."""

import contextlib
import functools
import itertools
import sys
import types
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import jax

from jaxdepot.protocol.manifest import Requirement
from jaxdepot.source.audit.caches import CachedValues
from jaxdepot.source.fingerprint import impurity
from jaxdepot.source.fingerprint.code.bytecode import Chain, is_only_looked_up, reads_of
from jaxdepot.source.fingerprint.code_origin import (
    FRAMEWORKS,
    WATCHED,
    Origin,
    module_of,
    name_in,
    namespace_of,
    package_of,
)
from jaxdepot.source.fingerprint.graph import Hazard
from jaxdepot.source.fingerprint.identity import Identity
from jaxdepot.source.fingerprint.names import (
    MISSING,
    MODULE_PLUMBING,
    is_compiled,
    is_module,
    name_of_module,
)
from jaxdepot.source.fingerprint.values.functions import module_title, why_impure
from jaxdepot.source.libraries import requirements
from jaxdepot.source.libraries.state import IF_NAMED, TABLES, LibraryState

# To use one of these is to read the member beside it.
_MEMBER_READERS = {"vars": "__dict__", "getdoc": "__doc__"} | dict.fromkeys(
    ("get_type_hints", "get_annotations", "annotation", "return_annotation"), "__annotations__"
)
_MEMBER_READERS |= {"signature": "__signature__", "isEnabledFor": "getEffectiveLevel"}
# These lead to state that no read covers.
_INTROSPECTION = {"__globals__", "f_globals", "f_locals", "cache_clear", "locked"}
# These read docstrings, names and annotations only to copy them, or to raise an error.
_COPIERS = FRAMEWORKS | {"beartype", "typeguard"}
# Flax numbers its modules off, and only ever compares the numbers.
_HARMLESS_READS = {"flax.linen.module:uuid", "flax.ids:uuid"}


class Libraries:
    """Turns what a trace does with libraries into requirements, and into reasons to trace."""

    def __init__(self, identity: Identity, assume_pure: Collection[str]) -> None:
        self.assume_pure = assume_pure
        self.state = LibraryState(identity)
        self.reasons: list[Hazard] = []  # what no requirement can state
        self.modules: set[str] = set()  # that took part, or that the trace tried to import
        self._analysis = identity.analysis
        self._values: dict[str, Requirement] = {}
        self.cached = CachedValues(self.state)
        self._watched: list[tuple[object, type]] = []
        self.read(":", identity.place, "")
        for name in sorted(self._analysis.names & IF_NAMED):
            self.read(f":{name}", identity.place, "")
        for number, value in enumerate(self.state.definitions):
            title = f"{value.__module__}.{value.__name__}".replace(":", " ").replace("=", " ")
            self.read(f"{title}:@{number}", identity.place, package_of(title))

    def read(self, what: str, place: str, package: str) -> None:
        """Hash some state now. The doubts that it raises are laid at `place`."""
        if package_of(what.partition(":")[0]) in self.assume_pure or what in _HARMLESS_READS:
            return
        if what not in self.state.digests:
            doubts = self.state.analysis.doubts
            known = len(doubts)
            self.state.read(what)
            self.cached.note_new_caches()
            self.reasons += (Hazard(place, str(d), d.package or package) for d in doubts[known:])

    def require(self, name: str) -> None:
        """Require a value as it is now."""
        if name not in self._values:
            self._values[name] = requirements.current(name)

    def code_ran(self, code: types.CodeType, *namespaces: Mapping[str, Any]) -> None:
        """Read each global that a library's function, or an evaluated string, names."""
        reads, place = reads_of(code), f"{code.co_filename}:{code.co_firstlineno}"
        package = package_of(name_in(namespaces[0]))
        for module in filter(namespace_of, map(name_in, namespaces)):
            self.modules.add(module)
            for chain in (*reads.globals, *((name,) for name in sorted(reads.stored))):
                self._read_chain(module, chain, code)
        used = reads.names | {chain[-1] for chain in reads.globals}
        for name in sorted(used | {_MEMBER_READERS.get(name, name) for name in used}):
            if package not in _COPIERS and self.state.is_left_out(name):
                self.read(f":{name}", place, package)
        if package not in _COPIERS and "eval" not in used:  # evaluated text is seen as it runs
            names = sorted(reads.names & _INTROSPECTION)
            self.reasons += (Hazard(place, f"{code.co_name} uses {n}", package) for n in names)
        if package not in FRAMEWORKS and reads.names & self._analysis.set_attributes:
            self.reasons.append(Hazard(place, impurity.SET_ORDER, package))

    def _read_chain(self, module: str, chain: Chain, code: types.CodeType) -> None:
        place, package = f"{code.co_filename}:{code.co_firstlineno}", package_of(module)
        for name, following in itertools.pairwise(
            ("*", "") if chain == ("globals",) else (*chain, "")
        ):
            value = namespace_of(module).get(name, MISSING)
            if value is sys.argv:
                self.reasons.append(Hazard(place, impurity.ENVIRONMENT, package))
            elif value is sys.modules:
                for text in code.co_consts:
                    if type(text) is str and text.replace(".", "_").isidentifier():
                        self.read(f"sys.modules:{text}", place, package)
            elif name not in MODULE_PLUMBING:
                is_table = type(value) in TABLES and name == chain[0]
                suffix = "[]" if is_table and is_only_looked_up(code, name) else ""
                self.read_global(module, name + suffix, place, package)
            if value is MISSING and name == chain[0] and name not in MODULE_PLUMBING:
                self.read_global("builtins", name, place, package)
            elif value is jax.config:
                for text in following, *code.co_consts:
                    if type(text) is str and text in jax.config.values:
                        self.read(f"jax.config:{text}", place, package)
            # Calls to what Cython and nanobind make raise no event, so naming one counts.
            is_silent = is_compiled(value) and type(value) is not types.BuiltinFunctionType
            if is_silent and why_impure(value, self._analysis) is impurity.COMPILED:
                maker = package_of(module_of(value))
                self.reasons.append(Hazard(place, f"{name} {impurity.COMPILED}", maker))
            if not is_module(value):
                break
            module = name_of_module(value)

    def module_used(self, module: object, name: str, place: str) -> None:
        """Hash what an access to a module's attribute can return. An import reads `__spec__`."""
        title = name_of_module(module)
        self.read_global(title, "__getattr__", place, package_of(title))
        if name != "__spec__":
            self.read_global(title, "*" if name == "__dict__" else name, place, package_of(title))
        for alias, found in list(sys.modules.items()) if name == "__spec__" else ():
            if found is module and alias not in (title, "__mp_main__"):
                self.read(f"sys.modules:{alias}", place, package_of(title))

    def read_global(self, module: str, name: str, place: str, package: str) -> None:
        """Hash a module's global, unless it is in a module of the user's that the key misses."""
        if module in sys.modules:
            is_users = self._analysis.origins.of_module(module) is Origin.USER
            title = module_title(module)
            if is_users and self.state.user_modules.get(title) != module:
                problem = f"reads {title}.{name}, which the hash does not cover"
                self.reasons.append(Hazard(place, problem, package))
            else:
                self.modules.add(module)
                self.read(f"{title}:{name}", place, package)

    @contextlib.contextmanager
    def watching_modules(self) -> Iterator[None]:
        """Turn each use of a module's attribute into a call that a hook can see."""
        try:
            for name in list(sys.modules):
                self.watch(name)
            yield
        finally:
            while self._watched:
                module, cls = self._watched.pop()
                if type(module) is _watched_class(cls):
                    object.__setattr__(module, "__class__", cls)

    def watch(self, name: str) -> None:
        """Make each use of a module's attributes visible, if it is the user's or a library's."""
        module = sys.modules.get(name)
        if is_module(module) and self._analysis.origins.of_module(name) in WATCHED:
            cls: Any = type(module)
            if not issubclass(cls, WatchedModule):
                object.__setattr__(module, "__class__", _watched_class(cls))
                self._watched.append((module, cls))

    def requirements(self) -> list[Requirement]:
        """Return all that a robot must have for a hit with no trace."""
        for module in self.modules | self._analysis.libraries | self.state.analysis.libraries:
            if not sys.modules.get(module):
                if module in self.modules:
                    self.require(requirements.OPTIONAL + module)
            elif (origin := self._analysis.origins.of_module(module)) is Origin.NUMERIC:
                self.require(requirements.VERSION + package_of(module))
            elif origin is Origin.LIBRARY:
                self.require(requirements.PACKAGE + package_of(module))
        found = [self._values[name] for name in sorted(self._values)]
        if len(self.state.digests) > 1:
            found.append(requirements.listing(requirements.STATE, self.state.digests))
        return found + self.cached.requirements()


class WatchedModule(types.ModuleType):
    """A module whose attribute access is Python code, which a profiler hook sees."""

    def __getattribute__(self, name: str) -> Any:
        return super().__getattribute__(name)

    def __setattr__(self, name: str, value: object) -> None:
        super().__setattr__(name, value)


@functools.cache
def _watched_class(cls: type) -> type:
    return type(cls.__name__, (WatchedModule, cls), {})
