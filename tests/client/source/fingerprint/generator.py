"""Seeded programs in which a number reaches the trace through a random series of carriers.

The carriers lie in the program's own file, or on both sides of the boundary to installed packages.
"""

import random
import re

from tests.client.source.fingerprint.differential import IMPORTS, Case

# Each defines something, with a number for each ?, that holds VALUE, and gives the
# expression that reads it. Some evaluate VALUE on import, and some in the trace.
CARRIERS = [
    ("v? = VALUE", "v?"),
    ("def f?():\n    return VALUE", "f?()"),
    ("f? = lambda: VALUE", "f?()"),
    ("def f?(a=VALUE):\n    return a", "f?()"),
    ("def f?(*, a=lambda: VALUE):\n    return a()", "f?()"),
    ("def m?(a):\n    return lambda: a\nf? = m?(VALUE)", "f?()"),
    ("def f?():\n    return f?.a\nf?.a = VALUE", "f?()"),
    ("d? = {'a': [0, (1, VALUE)]}", "d?['a'][1][1]"),
    ("d? = collections.defaultdict(lambda: VALUE)", "d?.default_factory()"),
    ("d? = collections.deque([VALUE])", "d?[0]"),
    ("a? = np.zeros(3)\na?[1] = VALUE", "float(a?[1])"),
    ("s? = types.SimpleNamespace(a=VALUE)", "s?.a"),
    ("class C?:\n    a? = VALUE", "C?.a?"),
    ("class B?:\n    def get(self):\n        return VALUE\nclass C?(B?): pass", "C?().get()"),
    ("class C?:\n    @property\n    def a?(self):\n        return VALUE\no? = C?()", "o?.a?"),
    ("class C?:\n    __slots__ = 'a?',\no? = C?()\no?.a? = VALUE", "o?.a?"),
    ("class C?: pass\no? = C?()\no?.a? = VALUE", "getattr(o?, 'a' + str(?))"),
    ("class C?:\n    def __getattr__(self, n):\n        return VALUE\no? = C?()", "o?.any"),
    ("class C?:\n    @staticmethod\n    def s?():\n        return VALUE", "C?.s?()"),
    (
        "class C?:\n    @functools.cached_property\n    def a?(me): return VALUE\no? = C?()",
        "o?.a?",
    ),
    ("@dataclasses.dataclass\nclass C?:\n    a: float = VALUE", "C?().a"),
    ("class C?(typing.NamedTuple):\n    a: float = VALUE", "C?().a"),
    ("class C?(enum.Enum):\n    A = VALUE", "C?.A.value"),
    ("p? = functools.partial(operator.add, VALUE)", "p?(0)"),
    ("@functools.lru_cache\ndef f?(a):\n    return VALUE", "f?(1)"),
    ("def g?():\n    yield VALUE", "next(g?())"),
    ("@jax.named_scope('a')\ndef f?(a=VALUE):\n    return a", "f?()"),
    ("class K?: pass\nd? = {K?: (0, VALUE)}", "d?[K?][1]"),
    ("class K?: pass\nd? = {K?: VALUE}", "sum(d?.values())"),
    ("d? = {(np.dtype('f'), frozenset([1])): lambda: VALUE}", "[*d?.values()][0]()"),
    (
        "class B?:\n    def get(s): return s.a()\nclass C?(B?):\n    a = lambda me: VALUE",
        "C?().get()",
    ),
    ("@functools.singledispatch\ndef f?(a): ...\nf?.register(int, lambda a: VALUE)", "f?(1)"),
]
# Each defines a setting that holds 2.0, and gives how it is read, and how an application that
# knows its module as M sets it to VALUE.
SETTINGS = [
    ("s = 2.0", "s", "M.s = VALUE"),
    ("s = 2.0", "globals()['s']", "M.s = VALUE"),
    ("import base.own as own", "getattr(own, 'S'.lower(), 2.0)", "M.own.s = VALUE"),
    ("def s(a=2.0): return a", "s()", "M.s.__defaults__ = (VALUE,)"),
    ("def s(): return getattr(s, 'a', 2.0)", "s()", "M.s.a = VALUE"),
    ("s = jax.jit(lambda x: x)\ns.a = 2.0", "s.a", "M.s.a = VALUE"),
    ("def m(a): return lambda: a\ns = m(2.0)", "s()", "M.s.__closure__[0].cell_contents = VALUE"),
    ("class S: a = np.float32(2)", "S().a", "M.S.a = np.float32(VALUE)"),
    ("class B:\n    def get(s): return s.a\nclass S(B): a = 2.0", "S().get()", "M.S.a = VALUE"),
    ("class T(type): a = 2.0\nclass S(metaclass=T): pass", "S.a", "M.T.a = VALUE"),
    ("class S: __slots__ = 'a',\ns = S()\ns.a = 2.0", "s.a", "M.s.a = VALUE"),
    ("class K: pass\ns = {}", "s.get(K, 2.0)", "M.s[M.K] = VALUE"),
    ("s = {}", "max([2.0, *s.values()])", "M.s[type('K', (), {})] = VALUE"),
    (
        "import weakref\ns = weakref.WeakKeyDictionary()",
        "s.get(jax.jit, 2.0)",
        "M.s[jax.jit] = VALUE",
    ),
    ("import threading\ns = threading.local()", "getattr(s, 'a', 2.0)", "M.s.a = VALUE"),
    (
        "import contextvars\ns = contextvars.ContextVar('s', default=2.0)",
        "s.get()",
        "M.s.set(VALUE)",
    ),
    ("s = np.full(3, 2.0)\nview = s[1:]", "float(view[0])", "M.s[1] = VALUE"),
    ("@functools.cache\ndef s(n): return np.full(n, 2.0)", "float(s(2)[0])", "M.s(2)[0] = VALUE"),
    (
        "class S:\n    @functools.cached_property\n    def a(s): return 2.0\ns = S()",
        "s.a",
        "M.s.a = VALUE",
    ),
    ("class S(enum.Enum): A = 1\nS.A.a = 2.0", "S.A.a", "M.S.A.a = VALUE"),
    (
        "S = collections.namedtuple('S', 'a', defaults=[2.0])",
        "S().a",
        "M.S.__new__.__defaults__ = (VALUE,)",
    ),
    ("", "float(os.environ.get('GAIN', 2))", "os.environ['GAIN'] = str(VALUE)"),
]
# The carriers that read VALUE anew in the trace, and so see what an application sets.
LAZY = [c for c in CARRIERS if re.search(r"(return|yield|lambda[ \w]*:) VALUE", c[0])]
HARMLESS = [
    "<<|# A comment.\n>>",
    "<<|\n\n\n>>",
    "unused? = <<1|2>>\n",
    "def unused?():\n    return <<1|time.time()>>\n",
    "<<|class Unused?: pass\n>>",
]


def generated_cases(count, seed=0):
    for index in range(count):
        rng = random.Random(f"{seed} {index}")
        harmless = index % 3 == 0
        value = "2.0" if harmless else "<<2.0|3.0>>"
        text, value = _carry(value, rng, CARRIERS, range(rng.randint(2, 6)), harmless)
        text += f"def fn(x):\n    return x * {value}\n"
        yield Case("hits" if harmless else "differs", f"generated {seed}-{index}", text)


def generated_library_cases(count, seed=0):
    """Yield programs in which `base` hands a number to `lib`, and `lib` to the application."""
    for index in range(count):
        rng = random.Random(f"libraries {seed} {index}")
        edit = rng.choice(["package", "environment", "setting", "setting", "setting", "harmless"])
        base, app, own, carriers = "", "import lib, base\n", "", CARRIERS
        if edit == "setting":
            base, value, setter = rng.choice(SETTINGS)
            same, other = (
                setter.replace("M.", "base.").replace("VALUE", v) for v in ("4.0", "3.0")
            )
            app += rng.choice([f"<<|{other}>>", f"<<{other}|>>", f"<<{same}|{other}>>"]) + "\n"
            base, carriers = base + "\n", LAZY
        elif edit == "environment":
            app = "<<|os.environ['GAIN'] = '3'>>\n" + app
            base, value = "v = float(os.environ.get('GAIN', 2))\n", "v"
        else:
            own = "v = 2.0\n" if edit == "harmless" else "v = <<2.0|3.0>>\n"
            base, value = "from base.own import v\n", "v"
        text, value = _carry(value, rng, carriers, range(rng.randint(0, 3)))
        base += f"{text}def get():\n    return {value}\n"
        start, value = rng.choice(
            [
                ("import base", "base.get()"),
                ("from base import get as below", "below()"),
                ("import base", "getattr(base, 'GET'.lower())()"),
                ("def below():\n    from base import get\n    return get()", "below()"),
            ]
        )
        text, value = _carry(value, rng, carriers, range(10, 10 + rng.randint(0, 3)))
        lib = f"{start}\n{text}def get():\n    return {value}\n"
        count = rng.randint(edit == "harmless", 2)
        text, value = _carry("lib.get()", rng, CARRIERS, range(20, 20 + count), edit == "harmless")
        app += text + rng.choice(["", f"{value}  # fills the caches\n"])
        app += f"def fn(x):\n    return x * {value}\n--- site-packages/base/own.py\n{own}"
        for name, source in ("base/__init__", base), ("lib", lib):
            app += f"--- site-packages/{name}.py\n{IMPORTS}{source}"
        verdict = "hits" if edit == "harmless" else "differs"
        yield Case(verdict, f"generated with libraries {seed}-{index}", app)


def _carry(value, rng, carriers, numbers, harmless=False):
    """Return code that passes a value along, and the expression that reads it at the end."""
    text = ""
    for number in map(str, numbers):
        definition, read = (part.replace("?", number) for part in rng.choice(carriers))
        text += definition.replace("VALUE", value) + "\n"
        text += rng.choice(HARMLESS).replace("?", number) if harmless else ""
        value = read
    return text, value
