"""The profiler hook that sees every call of a trace."""

import contextlib
import functools
import gc
import importlib.util
import os
import sys
import threading
from collections.abc import Callable, Collection, Iterator
from types import CodeType, FrameType
from typing import Any

from jaxdepot.source.audit.branches import Branches
from jaxdepot.source.audit.global_rng import GlobalRng
from jaxdepot.source.audit.libraries import Libraries, WatchedModule
from jaxdepot.source.fingerprint import impurity
from jaxdepot.source.fingerprint.code.bytecode import (
    computes_with_result,
    is_only_compared,
    sole_argument,
)
from jaxdepot.source.fingerprint.code.set_order import is_unordered
from jaxdepot.source.fingerprint.code.syntax import source_of
from jaxdepot.source.fingerprint.code_origin import FRAMEWORKS, WATCHED, Origin, name_in, package_of
from jaxdepot.source.fingerprint.generated import is_generated
from jaxdepot.source.fingerprint.graph import Hazard
from jaxdepot.source.fingerprint.identity import Identity
from jaxdepot.source.fingerprint.names import MODULE_PLUMBING, name_of_module
from jaxdepot.source.libraries import requirements

# Whatever happens under these modules cannot reach the program.
_MUTED = {"logging", "warnings", "_py_warnings", "importlib", "_frozen_importlib", "linecache"}
_MUTED |= {"_frozen_importlib_external", "traceback", "jax._src.monitoring", "zipimport"}
_LOG_METHODS = {"log", "vlog", "trace", "debug", "info", "success", "warning", "error", "critical"}
_LOG_METHODS |= {"exception", "opt", "bind", "getattr__"}

# Python's own code, by module, and compiled functions, by module or by class and name.
_OUTSIDE_MODULES = {
    **dict.fromkeys(("concurrent", "multiprocessing", "subprocess", "queue"), impurity.THREADS),
    **dict.fromkeys(("platform", "getpass", "socket"), impurity.ENVIRONMENT),
}
_OUTSIDE_CALLS = {
    "time": impurity.CLOCK,
    **dict.fromkeys(("datetime.now", "datetime.utcnow", "datetime.today"), impurity.CLOCK),
    **dict.fromkeys(("date.today", "date.fromtimestamp", "datetime.astimezone"), impurity.CLOCK),
    **dict.fromkeys(("datetime.fromtimestamp", "datetime.timestamp"), impurity.CLOCK),
    **dict.fromkeys(("io.open", "_io.open", "numpy.fromfile", "_sqlite3", "mmap"), impurity.DISK),
    **dict.fromkeys(("TextIOWrapper.read", "BufferedReader.read", "FileIO"), impurity.DISK),
    **dict.fromkeys(("posix", "nt", "_socket", "socket", "select"), "asks the operating system"),
    **dict.fromkeys(("posix.urandom", "posix.getrandom"), impurity.RANDOMNESS),
    **dict.fromkeys(
        ("_thread.start_new_thread", "_thread.start_joinable_thread"), impurity.THREADS
    ),
    **dict.fromkeys(("posix.fspath", "posix._path_normpath", "time.sleep"), ""),
}
_LABELLERS = {"_non_static_arg_names", "set_result_paths", "_get_result_paths_thunk", "paths"}
_IMPORTERS = {"_find_and_load", "find_spec", "import_module"}
_MODULE_ACCESS = WatchedModule.__getattribute__.__code__, WatchedModule.__setattr__.__code__
_UNREAD = MODULE_PLUMBING - {"__spec__"} | {"__class__"}
_PASSED_OVER = Origin.PYTHON, Origin.NUMERIC
_is_only_compared = functools.lru_cache(maxsize=256)(is_only_compared)


class Observer:
    """Collects the reasons that a key cannot vouch for a trace, and the libraries that it used."""

    def __init__(self, identity: Identity, assume_pure: Collection[str]) -> None:
        analysis = identity.analysis
        self.reasons: list[Hazard] = []
        self.libraries = Libraries(identity, assume_pure)
        self.ran: set[int] = set()  # the ids of the covered code that has run
        self._place = identity.place
        self.generator = GlobalRng()
        self.branches = Branches(analysis.hazards)
        self._analysis = analysis
        self._importing: object = None  # the spec of the latest module that the trace imported
        self._collector: int | None = None  # the thread that is collecting garbage
        self._settled: dict[int, CodeType] = {}  # code whose further calls can tell nothing new
        self._attributes: set[tuple[int, str]] = set()  # of modules, that have been read
        self._trusted: dict[int, CodeType] = {}  # code whose calls into C do not matter

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        """Observe the calls that this thread makes inside."""
        previous: Any = sys.getprofile()
        hook = self._hook(getattr(previous, "audit_hook", None))
        # First and last, so that others' callbacks count as part of the collection.
        gc.callbacks.insert(0, self._before_collection)
        gc.callbacks.append(self._after_collection)
        sys.setprofile(hook)
        try:
            yield
        finally:
            gc.callbacks.remove(self._before_collection)
            gc.callbacks.remove(self._after_collection)
            self.branches.stop()
            if sys.getprofile() is not hook:
                self.reasons.append(Hazard(self._place, "the trace replaced the profiler"))
            if previous is None or callable(previous):
                sys.setprofile(previous)
            else:  # cProfile's hook is in C, and only it can put it back
                sys.setprofile(None)
                previous.enable()

    def _hook(self, outer: Callable[..., None] | None) -> Callable[[FrameType, str, Any], None]:
        settled, trusted, look = self._settled, self._trusted, self._look

        def hook(frame: FrameType, event: str, argument: Any) -> None:
            # This runs millions of times a trace, and nearly always ends at the first test.
            if event == "call":
                if id(frame.f_code) not in settled:
                    look(frame, None)
            elif event == "return":
                if type(argument) is set or type(argument) is frozenset:
                    self._on_set_returned(frame, argument)
            elif event == "c_call" and id(frame.f_code) not in trusted:
                look(frame, argument)

        def both(frame: FrameType, event: str, argument: Any) -> None:
            hook(frame, event, argument)
            if outer:
                outer(frame, event, argument)

        chosen = both if outer else hook
        vars(chosen)["audit_hook"] = chosen  # an audit inside this one must keep it informed
        return chosen

    def _before_collection(self, phase: str, _: object) -> None:
        if phase == "start":
            self._collector = threading.get_ident()

    def _after_collection(self, phase: str, _: object) -> None:
        if phase == "stop":
            self._collector = None

    def _look(self, frame: FrameType, compiled: Any) -> None:
        if self._collector and self._collector == threading.get_ident():
            return  # the collector's callbacks, and finalizers of any garbage in the process
        try:
            if self._importing and getattr(self._importing, "_initializing", False):
                # Importing SciPy makes a million calls, too many to search the stack at each.
                if compiled is None and _is_import(frame):
                    self.libraries.watch(_module(frame))
                    if self._origin(frame) is Origin.USER:
                        self._on_call(frame)
            elif compiled is None:
                self._on_call(frame)
            else:
                self._on_compiled_call(frame, compiled)
        except Exception as error:  # noqa: BLE001  it would surface inside the user's function
            self._report(frame, f"could not be watched ({error!r})")

    def _on_set_returned(self, frame: FrameType, items: Collection[object]) -> None:
        """Report a set that a library returns to the user's code, if its order may show."""
        caller, covered = frame.f_back, self._analysis.covered
        if not caller or id(caller.f_code) not in covered or id(frame.f_code) in covered:
            return
        if len(items) > 1 and is_unordered(items):
            blind = source_of(caller.f_code, caller.f_globals).sets.blind_calls
            if frame.f_code.co_name not in blind:
                self._blame(caller, impurity.SET_ORDER)

    def _origin(self, frame: FrameType) -> Origin:
        module = _module(frame)
        if module.startswith("namedtuple_"):
            return Origin.PYTHON
        return self._analysis.origins.of_module(module)

    def _on_call(self, frame: FrameType) -> None:
        code, origin = frame.f_code, self._origin(frame)
        if code is _MODULE_ACCESS[0] or code is _MODULE_ACCESS[1]:
            self._on_module_access(frame)
            return
        settled = True
        if origin is not Origin.USER and _is_import(frame):
            self._importing = frame.f_globals.get("__spec__")
            self.libraries.watch(_module(frame))
        if origin in (Origin.JAX, Origin.DEPOT):
            self._trusted[id(code)] = code
            if code.co_name in impurity.DEVICE_QUERIES and origin is Origin.JAX:
                settled = False
                if frame.f_back and self._origin(frame.f_back) in WATCHED:
                    self.libraries.require(requirements.DEVICES)
        elif origin is Origin.PYTHON:
            settled = self._on_python_call(frame)
        elif origin is Origin.NUMERIC:
            package = package_of(_module(frame))
            settled = package in self.libraries.modules
            self.generator.numeric_code_ran(code)
            if not settled and self._caller(frame):
                self.libraries.modules.add(package)
        elif id(code) in self._analysis.covered:
            settled = self.branches.enter(frame)
            self.ran.add(id(code))
            self.generator.code_ran(code)
        elif frame.f_back and frame.f_back.f_code.co_name == "audited" and _is_audit(frame.f_back):
            pass  # the closure that starts the trace
        elif _is_muted(frame) and not (origin is Origin.USER and _is_import(frame)):
            settled = False
        elif code.co_name == "<module>" and not _is_import(frame):  # such as a type hint's text
            self.libraries.code_ran(code, frame.f_globals, frame.f_locals)
            settled = False
        elif origin is Origin.LIBRARY:
            self.libraries.code_ran(code, frame.f_globals)
            self.generator.code_ran(code, package_of(_module(frame)))
        elif not self._was_generated(frame):
            self._report(frame, f"{code.co_name} {impurity.UNSEEN}")
        if settled:
            self._settled[id(code)] = code

    def _on_module_access(self, frame: FrameType) -> None:
        module, name, user = frame.f_locals["self"], frame.f_locals["name"], frame.f_back
        if not user or name in _UNREAD or (id(module), name) in self._attributes:
            return
        if self._analysis.origins.of_module(name_of_module(module)) is Origin.USER:
            # The key covers the user's own reads, and evaluated text is seen as it runs.
            is_scope = name == "__dict__" and "eval" in user.f_code.co_names
            counts = self._is_unfamiliar(user) and name != "__spec__" and not is_scope
        else:  # Python's own code searches all modules for their special attributes
            counts = self._origin(user) in WATCHED or name[:2] != "__"
        if counts and not _is_muted(user):
            self._attributes.add((id(module), name))
            self.libraries.module_used(module, name, _place(user))

    def _is_unfamiliar(self, frame: FrameType) -> bool:
        """Return whether this is the code of a library, and not of a well-known framework."""
        is_library = self._origin(frame) is Origin.LIBRARY
        return is_library and package_of(_module(frame)) not in FRAMEWORKS

    def _on_python_call(self, frame: FrameType) -> bool:
        """Return whether further calls of this code can be ignored."""
        module, name = _module(frame), frame.f_code.co_name
        if module == "os" and name in ("__getitem__", "__iter__", "__len__"):
            caller = self._caller(frame)
            if caller and name == "__getitem__" and self._origin(caller) is Origin.LIBRARY:
                if package_of(_module(caller)) not in self.libraries.assume_pure:
                    self.libraries.require(requirements.VARIABLE + frame.f_locals["key"])
            else:
                self._blame(frame, impurity.ENVIRONMENT)
        elif module == "random" and name == "seed":
            if frame.f_locals.get("a") is None:
                self._blame(frame, impurity.RANDOMNESS)
        elif name in _IMPORTERS and "importlib" in module and "name" in frame.f_locals:
            self._on_import(frame)
        elif problem := _OUTSIDE_MODULES.get(package_of(module)):
            self._blame(frame, problem)
        else:
            if package_of(module) in _MUTED:
                self._trusted[id(frame.f_code)] = frame.f_code
            return True
        return False

    def _on_import(self, frame: FrameType) -> None:
        caller = frame.f_back
        if not caller or self._origin(caller) not in WATCHED or _is_muted(caller):
            return
        module, package = frame.f_locals["name"], frame.f_locals.get("package")
        if package and module.startswith("."):
            module = importlib.util.resolve_name(module, package)
        self.libraries.modules.add(module)
        is_users = module in sys.modules and self._analysis.origins.of_module(module) is Origin.USER
        if is_users and self._origin(caller) is Origin.LIBRARY:
            self._report(caller, f"imports {module}, which the hash may not cover")

    def _was_generated(self, frame: FrameType) -> bool:
        """Did `dataclasses` or a library write this code? It follows from its class."""
        code, caller = frame.f_code, frame.f_back
        if code.co_filename != "<string>":
            return code.co_filename.startswith("<") and not _module(frame)
        if caller and not _module(frame) and self._origin(caller) is Origin.NUMERIC:
            return True
        return is_generated(code) or (caller is not None and _module(caller) == "dataclasses")

    def _on_compiled_call(self, frame: FrameType, function: Any) -> None:
        holder = getattr(function, "__self__", None)
        cls = holder if isinstance(holder, type) else type(holder)
        module = getattr(function, "__module__", None)
        if function.__name__ == "__subclasses__":
            self._blame(frame, impurity.DYNAMIC)
        elif function is hash and self._is_unfamiliar(frame) and computes_with_result(frame):
            self._blame(frame, impurity.ADDRESS)
        if module == "builtins" or (module is None and cls.__module__ == "builtins"):
            return
        scope = module or cls.__name__
        problem = _OUTSIDE_CALLS.get(f"{scope}.{function.__name__}", _OUTSIDE_CALLS.get(scope))
        package = package_of(home := module or cls.__module__)
        if holder is getattr(sys.modules.get("random"), "_inst", self):
            problem = impurity.RANDOMNESS
        if problem:
            if function is not os.urandom or not self._is_idle_draw(frame):
                self._blame(frame, f"{problem} ({function.__name__})")
        elif package in ("numpy", "scipy"):
            if package not in self.libraries.modules and self._caller(frame):
                self.libraries.modules.add(package)
        elif self._analysis.origins.of_module(home) is Origin.LIBRARY and self._caller(frame):
            self.libraries.modules.add(home)
            if module and not impurity.is_pure_extension(name := f"{module}.{function.__name__}"):
                self.reasons.append(Hazard(_place(frame), f"{name} {impurity.COMPILED}", package))

    def _is_idle_draw(self, frame: FrameType) -> bool:
        # Equinox marks its frames with a random token, which only ever equals itself.
        if self._origin(frame) is Origin.LIBRARY:
            return _is_only_compared(frame.f_code, frame.f_lasti)
        # `RandomState(seed)` takes a random state first, and then replaces it.
        caller = frame.f_back
        return caller is not None and type(sole_argument(caller, "RandomState")) is int

    def _caller(self, frame: FrameType) -> FrameType | None:
        """Return the user's or library's frame on whose behalf this one runs, if any."""
        caller: FrameType | None = frame
        while caller and self._origin(caller) in _PASSED_OVER:
            caller = caller.f_back
        if caller and self._origin(caller) in WATCHED and not _is_muted(frame):
            return caller
        return None

    def _blame(self, frame: FrameType, problem: str) -> None:
        if caller := self._caller(frame):
            self._report(caller, problem)

    def _report(self, frame: FrameType, problem: str) -> None:
        package = package_of(_module(frame)) if self._origin(frame) is Origin.LIBRARY else ""
        self.reasons.append(Hazard(_place(frame), problem, package))


def _module(frame: FrameType) -> str:
    return name_in(frame.f_globals)


def _place(frame: FrameType) -> str:
    return f"{frame.f_code.co_filename}:{frame.f_lineno or frame.f_code.co_firstlineno}"


def _is_muted(start: FrameType) -> bool:
    """Is this frame part of logging, printing, an import or a finalizer that began in the trace?"""
    frame: FrameType | None = start
    consoles = id(sys.stdout), id(sys.stderr)
    while frame and not _is_audit(frame):
        module, name = _module(frame), frame.f_code.co_name
        if module in _MUTED or name == "__del__" or module.startswith(("logging.", "importlib._")):
            return True
        if module in impurity.LOGGERS and name.lstrip("_") in _LOG_METHODS:
            return True
        if module.startswith("jax._src.") and frame.f_back and _labels_leaves(frame, frame.f_back):
            return True
        if name in ("write", "flush") and id(frame.f_locals.get("self")) in consoles:
            return True
        frame = frame.f_back
    return False


def _labels_leaves(frame: FrameType, caller: FrameType) -> bool:
    """Is JAX asking a tree for its keys, only to name arguments and results in its messages?"""
    if not _module(frame).endswith(("tree_util", "api_util")):
        return False
    names = frame.f_code.co_name, caller.f_code.co_name
    return _module(caller).startswith("jax._src.") and not _LABELLERS.isdisjoint(names)


def _is_audit(frame: FrameType) -> bool:
    return _module(frame).startswith(f"{__package__}.")


def _is_import(frame: FrameType) -> bool:
    return frame.f_code.co_name == "<module>" and not frame.f_code.co_filename.startswith("<")


@contextlib.contextmanager
def unwatched() -> Iterator[None]:
    """Suspend the hook, for work of ours that can reach no code of the user's."""
    hook = sys.getprofile()
    if not hasattr(hook, "audit_hook"):
        yield
        return
    sys.setprofile(None)
    try:
        yield
    finally:
        sys.setprofile(hook)
