"""Describing a function: its code, and everything that the code can reach by name."""

import importlib
import importlib.util
import inspect
import linecache
import os
import sys
import types
from collections.abc import Iterator, Mapping
from typing import Any

import jax
import numpy as np

from jaxdepot.source.fingerprint import impurity
from jaxdepot.source.fingerprint.code.bytecode import Chain, Import, line_at, lines_reading
from jaxdepot.source.fingerprint.code.set_order import SET_NAMES
from jaxdepot.source.fingerprint.code.syntax import FunctionCode, source_of
from jaxdepot.source.fingerprint.code_origin import (
    Origin,
    module_of,
    namespace_of,
    package_of,
    without_site,
)
from jaxdepot.source.fingerprint.generated import is_salted
from jaxdepot.source.fingerprint.graph import ANYONE, AnalysisState, Hazard, Node, atom
from jaxdepot.source.fingerprint.names import (
    MISSING,
    attributes_of,
    follow,
    is_class,
    is_compiled,
    is_module,
    name_of_module,
    public_name,
)

# Hashing and printing an object are the ordinary uses of `hash` and `id`.
_MAY_USE_ADDRESSES = {"__hash__", "__eq__", "__repr__", "__str__"}
REFLECTION = {"__dict__", "__getattribute__", "__getstate__", "__reduce__", "__reduce_ex__"}
REFLECTION |= {"format", "format_map", "__match_args__"}
_ANNOTATION_READERS = {"register", "annotation", "return_annotation"}  # `singledispatch`, `inspect`
_SHARED_AT_WILL = str, bytes, tuple, float  # equal ones are sometimes the same object
LABELS = "__doc__", "__module__", "__annotations__", "__qualname__"
# What `functools.wraps` copies onto a wrapper, from a jitted function too.
COPIED = {*LABELS, "__type_params__", "__signature__", "_jit_info", "_clear_cache"}


def describe_function(node: Node) -> None:
    """Describe a function by its code and all that it reads, or a library's by its cells."""
    function, analysis = node.value, node.walk.analysis
    if analysis.origins.of(function) is not Origin.USER:
        _describe_foreign(node)
        return
    source = source_of(function.__code__, function.__globals__)
    node.title, node.has_identity = title_of(function), True
    digest = "generated" if is_salted(function.__code__) else source.digest
    node.note("", f"def {function.__name__} {digest}")
    for name in LABELS:
        node.add_if_named(name, getattr(function, name))
    inner = (text for code, _ in source.parts[1:] for text in code.co_consts if type(text) is str)
    node.add_if_named("__doc__", tuple(inner))
    _add_parameters_and_attributes(node)
    _analyze_code(source, analysis)
    _Scope(node, source).add_reads()


def title_of(definition: Any) -> str:
    """Label a function or class alike whether its file is run or imported."""
    return f"{module_title(module_of(definition))}.{definition.__qualname__}"


def module_title(name: str) -> str:
    """Name a module alike whether it is run or imported."""
    if name != "__main__":
        return name
    namespace = attributes_of(sys.modules.get(name))
    if spec := namespace.get("__spec__"):
        return str(spec.name)
    return os.path.splitext(os.path.basename(str(namespace.get("__file__", name))))[0]


def _describe_foreign(node: Node) -> None:
    """Describe a function that a library made, such as `jax.grad(f)`, by name and cells."""
    function, analysis = node.value, node.walk.analysis
    code, module = function.__code__, module_of(function)
    if analysis.origins.of_module(module) is Origin.LIBRARY:
        analysis.libraries.add(module)
        analysis.reflectors.add(package_of(module))
        if not is_known_by_line(function):
            analysis.definitions.append(function)
    transformation = _transformation(code) if package_of(module) == "jax" else None
    # One module can define several functions of the same name. The line tells which, but it
    # changes from version to version, and in these two the cells tell as much.
    line = "" if module in ("contextlib", "functools") else f":{code.co_firstlineno}"
    node.note("", transformation or f"made by {module}.{code.co_name}{line}")
    node.add(".__name__", function.__name__)
    for name, value in cells_of(function).items():
        # JAX adds options from version to version, each of them off by default.
        unset = transformation and (value is None or value is False or _is_empty(value))
        is_label = name in ("docstr", "transform_stack") and package_of(module) == "jax"
        if not unset and not is_label and not (transformation and is_module(value)):
            node.add(f".{name}", value)
    _add_parameters_and_attributes(node)


def is_known_by_line(function: types.FunctionType) -> bool:
    """Return whether its package's hash and its line tell a library's function from any other."""
    code, namespace, module = function.__code__, function.__globals__, module_of(function)
    path, line = code.co_filename, code.co_firstlineno
    if code.co_name == "<lambda>" and linecache.getline(path, line).count("lambda") != 1:
        return False
    is_in_package = without_site(path).startswith(f"<installed>/{package_of(module)}")
    return is_in_package and namespace_of(module) is namespace and path == namespace.get("__file__")


def _transformation(code: types.CodeType) -> str | None:
    """Return the public name of the transformation whose result has this code."""
    for name in ("grad", "value_and_grad", "vmap", "jacfwd", "jacrev", "checkpoint"):
        public = inspect.unwrap(getattr(jax, name))
        for maker in (public, getattr(public, "__globals__", {}).get(f"_{name}")):
            constants = maker.__code__.co_consts if type(maker) is types.FunctionType else ()
            if any(code is constant for constant in constants):
                return f"jax.{name} {code.co_name}"
    return None


def _is_empty(value: object) -> bool:
    return type(value) is tuple and not value


def cells_of(function: types.FunctionType) -> dict[str, Any]:
    """Return a function's closure, by name."""
    cells = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        try:
            cells[name] = cell.cell_contents
        except ValueError:  # not assigned yet
            continue
    return cells


def defaults_of(function: types.FunctionType) -> dict[str, Any]:
    """Return a function's default arguments, by name."""
    code, defaults = function.__code__, function.__defaults__ or ()
    names = code.co_varnames[: code.co_argcount]
    by_name = dict(zip(reversed(names), reversed(defaults), strict=False))
    return dict(sorted((by_name | (function.__kwdefaults__ or {})).items()))


def _add_parameters_and_attributes(node: Node) -> None:
    function = node.value
    for name, value in defaults_of(function).items():
        node.add(f" default of .{name}", value)
    for name, value in vars(function).items():
        if name in COPIED:
            node.add_if_named(name, value)
        else:
            node.add(f".{name}", value)


def _analyze_code(source: FunctionCode, analysis: AnalysisState) -> None:
    for code, reads in source.parts:
        analysis.covered[id(code)] = code
        analysis.names |= reads.names
        analysis.passed |= reads.passed
        if reads.computes_names or not REFLECTION.isdisjoint(reads.names):
            analysis.reflectors.add(ANYONE)
        if reads.computes_names and "__" in reads.names:
            analysis.names.update(LABELS)
        if not _ANNOTATION_READERS.isdisjoint(reads.names):
            analysis.names.add("__annotations__")
        for name in sorted(reads.names & impurity.INTROSPECTION - {code.co_name}):
            _add_hazard(analysis, code, f"{code.co_name} uses {name}")
        if "datetime64" in reads.names and reads.names & {"now", "today"}:
            _add_hazard(analysis, code, f"{code.co_name} {impurity.CLOCK}")
        is_logger = "getLogger" in code.co_names
        if is_logger and reads.names & {"level", "disabled", "hasHandlers"}:
            _add_hazard(analysis, code, f"{code.co_name} {impurity.ENVIRONMENT}")
    if source.may_make_sets and source.sets.line:
        _add_hazard(analysis, source.parts[0][0], impurity.SET_ORDER, source.sets.line)
    analysis.sources.append(source)


def _add_hazard(analysis: AnalysisState, code: types.CodeType, problem: str, line: int = 0) -> None:
    hazard = Hazard(f"{code.co_filename}:{line or code.co_firstlineno}", problem)
    analysis.hazards.setdefault(id(code), []).append(hazard)


def _add_hazards(
    analysis: AnalysisState,
    code: types.CodeType,
    chain: Chain,
    problem: str,
    by_line: bool,
    package: str,
) -> None:
    """Record a hazard at each line that reads a name, so that only lines which run count."""
    problem = f"{'.'.join(chain)} {problem}"
    for line in (by_line and lines_reading(code, chain)) or [0]:
        place = f"{code.co_filename}:{line or code.co_firstlineno}"
        analysis.hazards.setdefault(id(code), []).append(Hazard(place, problem, package, line))


class _Scope:
    """Resolves the names that one function of the user's reads."""

    def __init__(self, node: Node, source: FunctionCode) -> None:
        self._node, self._source, self._analysis = node, source, node.walk.analysis
        self._globals: Mapping[str, Any] = node.value.__globals__
        # Which code object holds a read differs between Pythons, so they are pooled and sorted.
        self._found: dict[str, tuple[str, Any]] = {}

    def add_reads(self) -> None:
        function = self._node.value
        prefix = f"::{module_title(module_of(function))}."
        cells, annotated = cells_of(function), self._source.annotation_reads
        values = (follow(self._global(chain[0]), chain[1:])[0] for chain in sorted(annotated))
        self._node.add_if_named("__annotations__", (self._source.annotations, *values))
        for code, reads in self._source.parts:
            for chain in reads.globals:
                if chain not in annotated:
                    self._read(prefix, self._global(chain[0]), chain, code)
            for chain, offset in reads.identified.items():
                self._check_identity_test(cells.get(chain[0]), chain, code, offset)
            for chain in reads.variables:
                if chain[0] in cells:
                    self._read(".", cells[chain[0]], chain, code)
            for variable, statement in reads.imports:
                self._read_import(variable, statement, code)
        if "__class__" in cells:  # `super()` reads it with no instruction of its own
            self._found[".__class__"] = ".__class__", cells["__class__"]
        for key, (edge, value) in sorted(self._found.items()):
            token = "absent" if value is MISSING else self._node.walk.token(value, self._node, edge)
            self._node.facts.append((key, token))

    def _check_identity_test(self, cell: Any, chain: Chain, code: Any, offset: int) -> None:
        value, taken = follow(self._global(chain[0]) if cell is None else cell, chain[1:])
        if taken == len(chain) - 1 and type(value) in _SHARED_AT_WILL:
            problem = f"compares the {type(value).__name__} {chain[-1]} by identity: use =="
            _add_hazard(self._analysis, code, problem, line_at(code, offset))

    def _global(self, name: str) -> Any:
        value = self._globals.get(name, MISSING)
        return self._node.value.__builtins__.get(name, MISSING) if value is MISSING else value

    def _read(self, prefix: str, start: Any, chain: Chain, code: Any) -> None:
        value, taken = self._resolve(start, chain[1:])
        path, rest = ".".join(chain[: taken + 1]), chain[taken + 1 :]
        problem = self._why_impure(value, rest)
        if chain[0] == "__file__":
            problem = "depends on where the file is"
        elif is_class(value) and issubclass(value, set | frozenset) and path not in SET_NAMES:
            _add_hazards(self._analysis, code, chain, impurity.SET_ORDER, False, "")
        if problem is None:
            if rest and (value is jax.config or _is_setting(value, rest[0], self._analysis)):
                path, value = f"{path}.{rest[0]}", getattr(value, rest[0], MISSING)
                value = rest[0] if callable(value) else value
        elif chain[0] in ("hash", "id") and self._node.value.__name__ in _MAY_USE_ADDRESSES:
            value = chain[0]
        else:
            # An import has another name in the code, and a handler matters even when it is idle.
            by_line = prefix != "::import " and value is not FloatingPointError
            package = package_of(module_of(value)) if problem is impurity.COMPILED else ""
            _add_hazards(self._analysis, code, chain, problem, by_line, package)
            value = problem
        if chain in (("getattr",), ("hasattr",)) and type(value) is types.BuiltinFunctionType:
            value = value.__name__  # `Reads` knows whether this use of it names its attribute
        # The module's name labels a global, but must stay out of the hash.
        self._found[("::" if prefix != "." else ".") + path] = prefix + path, value

    def _resolve(self, value: Any, attributes: Chain) -> tuple[Any, int]:
        value, taken = follow(value, attributes)
        # A library may load its parts on first use. The user's `__getattr__` is hashed, not run.
        while taken < len(attributes) and is_module(value):
            origin = self._analysis.origins.of_module(name_of_module(value))
            if origin is Origin.USER or self._analysis.origins.of(type(value)) is Origin.USER:
                break
            member = getattr(value, attributes[taken], MISSING)
            value, more = follow(member, attributes[taken + 1 :])
            taken += 1 + more
        return value, taken

    def _why_impure(self, value: Any, rest: Chain) -> str | None:
        if value is jax.config:
            return impurity.why_impure(".".join(("jax.config", *rest[:1])), standard=False)
        if type(value).__module__ == "logging" and rest[:1] == ("name",):
            return impurity.ENVIRONMENT
        return why_impure(value, self._analysis)

    def _read_import(self, variable: str, statement: Import, code: Any) -> None:
        package = self._globals.get("__package__")
        try:
            name = importlib.util.resolve_name("." * statement.level + statement.module, package)
        except ImportError:
            return
        origin = _origin_of_import(name, self._analysis)
        root = package_of(name) if statement.whole else name
        escapes = not statement.is_local or variable in self._node.value.__code__.co_freevars
        for chain in [()] if escapes else self._uses(variable):
            path = (*statement.attributes, *chain)
            if origin in (Origin.USER, Origin.PYTHON):
                module = self._import(name, root, () if statement.whole else statement.attributes)
                self._read("::import ", module, (root, *path), code)
            elif origin is not None:  # else the audit requires that it is absent, if that matters
                # Importing a library takes long, so the key has only its name, from the syntax.
                if origin is Origin.LIBRARY:
                    self._analysis.reflectors.add(package_of(root))
                self._analysis.libraries.add(root)
                if origin is Origin.NUMERIC and _draws_at_random((root, *path)):
                    _add_hazard(self._analysis, code, f"{root} {impurity.RANDOMNESS}")

    def _uses(self, variable: str) -> Iterator[Chain]:
        used = False
        for _, reads in self._source.parts:
            for chain in (*reads.variables, *reads.globals):
                if chain[0] == variable:
                    used = True
                    yield chain[1:]
        if not used:
            yield ("__name__",)

    def _import(self, module: str, root: str, wanted: Chain) -> Any:
        """Do what the import statement will. Without that, the module's values are unknown."""
        before = len(sys.modules)
        try:
            __import__(module, fromlist=wanted)
        except ImportError:
            return MISSING
        except SystemExit as error:
            raise ImportError(f"importing {module} exits") from error
        self._analysis.imported |= len(sys.modules) > before
        return sys.modules[root]


def _is_setting(value: object, attribute: str, analysis: AnalysisState) -> bool:
    """Is this a read of one of JAX's settings, as in `jax.debug_nans.value`?"""
    return attribute == "value" and analysis.origins.of(type(value)) is Origin.JAX


def _draws_at_random(path: Chain) -> bool:
    return "random" in ".".join(path[:-1]) and path[-1].islower() and path[-1] != "default_rng"


def _origin_of_import(module: str, analysis: AnalysisState) -> Origin | None:
    package = package_of(module)
    if package in sys.modules:
        return analysis.origins.of_module(module if module in sys.modules else package)
    if not (spec := importlib.util.find_spec(package)):
        return None
    places = [spec.origin] if spec.has_location else spec.submodule_search_locations or ()
    return analysis.origins.of_module(package, next(iter(places), None))


def why_impure(value: Any, analysis: AnalysisState) -> str | None:
    """Say how merely using `value` leaves the program, if it does."""
    if atom(value) is not None or type(value) is np.ndarray:
        return None
    if value is os.environ or value is sys.argv or value is jax.config:
        return impurity.ENVIRONMENT
    if value is sys.modules:
        return impurity.DYNAMIC
    if type(value) is types.MethodType or is_compiled(value):
        generator = getattr(value, "__self__", None)
        shared = ("random", "_inst"), ("numpy.random.mtrand", "_rand")
        if any(generator is attributes_of(sys.modules.get(m)).get(n, MISSING) for m, n in shared):
            return impurity.RANDOMNESS
    name = name_of_module(value) if is_module(value) else analysis.once(public_name, value)
    if name is None:
        return None
    origin = analysis.origins.of_module(package_of(name))
    if name in ("builtins", "numpy.random") and is_module(value):
        return impurity.DYNAMIC
    if origin in (Origin.LIBRARY, Origin.USER) and is_compiled(value):
        return None if impurity.is_pure_extension(name) else impurity.COMPILED
    return impurity.why_impure(name, origin is Origin.PYTHON)
