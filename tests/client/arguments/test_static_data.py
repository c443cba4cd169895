"""Static data that could give another program has another digest."""

import sys
import types

import pytest

from jaxdepot.arguments.static_data import digest

IMPORTS = "import functools, jax, jax.numpy as jnp, jax.scipy.stats as stats, numpy as np\n"


def digest_of(source, gain, monkeypatch):
    module = types.ModuleType("tuning")
    monkeypatch.setitem(sys.modules, "tuning", module)
    exec(f"{IMPORTS}GAIN = {gain}\n{source}", vars(module))
    return digest(module.value)


@pytest.mark.parametrize(
    "source",
    [
        "value = lambda x: [x * GAIN for _ in 'a']",
        "def value(x, gain=GAIN): ...",
        "value = functools.partial(max, GAIN)",
        "class C: _gain = GAIN\nvalue = C()",
        "class C: gain = jnp.ones(2) * GAIN\nvalue = C",
        "class D: pass\nclass C: inner = D()\nC.inner.gain = GAIN\nvalue = C()",
        "class C: act = staticmethod(jnp.tanh if GAIN == 2 else jnp.sin)\nvalue = C()",
        "value = jnp.round if GAIN == 2 else jax.lax.round",
        "value = stats.norm.logpdf if GAIN == 2 else stats.laplace.logpdf",
        "value = jax.nn.initializers.constant(GAIN)",
        "value = jnp if GAIN == 2 else np",
    ],
)
def test_digest_is_steady_and_follows_the_data(source, monkeypatch):
    first, again, other = (digest_of(source, gain, monkeypatch) for gain in (2, 2, 3))
    assert None is not first == again != other


@pytest.mark.parametrize(
    "source",
    [
        "value = np.ma.array([1], mask=[True])",
        "value = iter('ab')",
        "value = [0]; value[0] = value",
    ],
)
def test_data_that_cannot_be_read_whole_has_no_digest(source, monkeypatch):
    assert digest_of(source, 2, monkeypatch) is None


def test_a_method_counts_by_its_class_name(monkeypatch):
    source = "class C:\n    def step(self): return GAIN\nvalue = C()"
    assert None is not digest_of(source, 2, monkeypatch) == digest_of(source, 3, monkeypatch)
