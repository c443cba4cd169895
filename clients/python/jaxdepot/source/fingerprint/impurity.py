"""Which names lead outside the program: to the environment, the disk, the clock or chance."""

from jaxdepot.source.fingerprint.code_origin import package_of

EVERY_FIELD = "every field"  # among the names that code reads

# These modules take no attribute of an object that the caller did not name.
_BLIND = {
    *("builtins", "abc", "_abc", "bisect", "_bisect", "cmath", "collections", "_collections"),
    *("contextlib", "contextvars", "_contextvars", "decimal", "enum", "fractions", "functools"),
    *("_functools", "heapq", "_heapq", "itertools", "logging", "math", "numbers", "re", "types"),
    *("statistics", "struct", "_struct", "textwrap", "typing", "typing_extensions", "warnings"),
    *("_warnings", "hashlib", "_hashlib", "zlib", "binascii", "base64", "array", "weakref"),
    *("_weakref", "datetime", "_datetime", "graphlib", "colorsys", "unicodedata", "__future__"),
    *("pathlib", "keyword", "fnmatch", "configparser", "tomllib", "csv", "_csv", "xml"),
}
# These are as pure, but may look at everything that an object holds.
_REFLECTIVE = {
    *("argparse", "ast", "copy", "copyreg", "dataclasses", "json", "operator", "_operator"),
    *("pprint", "string", "reprlib", "codecs", "_codecs", "pickle", "_pickle"),
}
_HARMLESS = {
    *("_io.BytesIO", "_io.StringIO", "_thread._local", "_thread.allocate_lock", "threading.RLock"),
    *("random.Random", "_random.Random", "sys.exit", "sys.stderr", "sys.stdout", "sys.intern"),
    *("posixpath.join", "posixpath.basename", "posixpath.dirname", "posixpath.splitext"),
    *("time.sleep", "sys.getrecursionlimit", "sys.setrecursionlimit", "threading.Lock"),
    *("uuid.UUID", "uuid.SafeUUID", "sys.float_info", "sys.version_info", "_thread.lock"),
    *("threading.Event", "threading.Condition", "inspect.signature", "inspect.unwrap"),
    *("inspect.Parameter", "inspect.Signature", "inspect._empty", "inspect._ParameterKind"),
    *(f"inspect.is{kind}" for kind in ("class", "function", "method", "module", "routine")),
}
_REFLECTIVE_NAMES = {"builtins.vars", "builtins.dir", "builtins.getattr", "builtins.hasattr"}
# To use one of these is to read the attributes beside it.
READS_BY_ITSELF = {
    **dict.fromkeys(("builtins.vars", "builtins.dir"), ("__dict__",)),
    **dict.fromkeys(("dataclasses.asdict", "dataclasses.astuple"), (EVERY_FIELD,)),
    "operator.attrgetter": (EVERY_FIELD,),
    "inspect.signature": ("__signature__",),
    "typing.get_type_hints": ("__annotations__",),
    **dict.fromkeys(("builtins.type", "dataclasses.replace"), ("__class__",)),
}

ENVIRONMENT, DISK, CLOCK = "reads the environment", "reads the disk", "reads the clock"
RANDOMNESS, DYNAMIC = "draws unseeded random numbers", "looks code or names up at run time"
SET_ORDER = "may depend on the order of a set, which differs by process"
COMPILED = "is compiled code, whose reads cannot be seen"
THREADS = "hands work to another thread or process"
ADDRESS = "uses a number that differs by process"
UNSEEN = "ran, but the hash does not cover it"
# What the user can do about each, where the code is their own.
REMEDIES = {
    **dict.fromkeys((ENVIRONMENT, DISK, CLOCK), "read it at import, or pass it as an argument"),
    RANDOMNESS: "seed a generator, or use jax.random",
    DYNAMIC: "use an import statement or a dict",
    SET_ORDER: "sort it",
    **dict.fromkeys((COMPILED, THREADS), "do that at import"),
    UNSEEN: "name it in the function, as in a default argument",
}
# The modules of loggers, which hold nothing that shapes a program.
LOGGERS = {"loguru._logger", "structlog._config", "absl.logging"}

_SOURCES = {
    **dict.fromkeys(("os.environ", "os.environb", "os.getenv", "sys.argv"), ENVIRONMENT),
    **dict.fromkeys(
        ("jax.config", "jax.config.read", "jax.config.values", "builtins.input"), ENVIRONMENT
    ),
    **dict.fromkeys(("io.open", "_io.open", "numpy.fromfile", "numpy.memmap"), DISK),
    **dict.fromkeys(("numpy.geterr", "numpy.get_printoptions"), ENVIRONMENT),
    "builtins.FloatingPointError": "depends on NumPy's error settings",
    "jax.numpy.load": DISK,
    **dict.fromkeys(("builtins.id", "builtins.hash"), ADDRESS),
    **dict.fromkeys(("builtins.eval", "builtins.exec", "builtins.globals"), DYNAMIC),
    **dict.fromkeys(("builtins.__import__", "sys.modules"), DYNAMIC),
}
_MODULES = {
    "time": CLOCK,
    **dict.fromkeys(("random", "secrets", "uuid"), RANDOMNESS),
    **dict.fromkeys(("glob", "io", "_io", "shutil", "genericpath", "mmap"), DISK),
    **dict.fromkeys(("importlib", "inspect", "gc", "ctypes", "pkgutil", "runpy"), DYNAMIC),
    **dict.fromkeys(("threading", "_thread", "concurrent", "multiprocessing"), THREADS),
    **dict.fromkeys(("subprocess", "asyncio", "queue"), THREADS),
}

# Attributes that lead from any object to things that the walk does not follow.
INTROSPECTION = {
    *("__globals__", "__builtins__", "__subclasses__", "__code__", "__closure__", "__file__"),
    *("f_back", "f_globals", "f_locals", "tb_frame", "gi_frame", "cache_info", "__loader__"),
    *("isEnabledFor", "getEffectiveLevel", "locked", "__hash__"),
}

# What these return is a fact about the machine, which a requirement can state.
DEVICE_QUERIES = {
    *("devices", "local_devices", "device_count", "local_device_count", "make_mesh"),
    *("process_index", "process_count"),
}


def why_impure(name: str, standard: bool) -> str | None:
    """Say how a named object leaves the program. Python's own do, unless known to be pure."""
    if name in _SOURCES:
        return _SOURCES[name]
    package = package_of(name)
    if not standard or name in _HARMLESS or package in _BLIND or package in _REFLECTIVE:
        return None
    return _MODULES.get(package, "reaches outside the program")


def is_pure_extension(name: str) -> bool:
    """Does this compiled function read nothing but its arguments, which the hash covers?"""
    module, _, function = name.rpartition(".")
    if package_of(module) in ("optree", "tree", "wrapt"):
        return True
    if module.startswith("mujoco._structs"):
        return not function.startswith("from_")
    return package_of(module) == "mujoco" and function in ("mj_name2id", "mj_id2name")


def is_reflective(name: str) -> bool:
    """Could this part of Python read attributes that no code names?"""
    return package_of(name) in _REFLECTIVE or name in _REFLECTIVE_NAMES
