"""Only a factorisation's own vectors may follow their arbitrary signs."""

from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.numpy.linalg import eigh, svd

from jaxdepot.publish.verify.signs import Signs

A = np.random.default_rng(0).standard_normal((4, 4)).astype(np.float32)


def signs_of(fn):
    staged = SimpleNamespace(traced=jax.jit(fn).trace(A), program=SimpleNamespace(dynamic=[A]))
    return Signs(staged, [A])


def axis(a):
    return eigh(a)[1][:, -1]


def solved(a):
    return lax.custom_linear_solve(lambda x: a @ x, a[0], lambda _, b: b * axis(a))


def invariant(a):
    (w, v), along = eigh(a @ a.T), axis(a)
    return {
        "solvers": (jnp.linalg.pinv(a[:3]), jnp.linalg.lstsq(a[:, :2], a[0])),
        "square root": (v * jnp.sqrt(w)) @ v.T,
        "polar": jax.vmap(lambda a: svd(a)[0] @ svd(a)[2])(jnp.stack([a, a + 1])),
        "gradient": jax.grad(lambda a: jnp.linalg.svdvals(a).sum())(a),
        "fixed": along * jnp.sign(along[jnp.abs(along).argmax()]) @ a,
    }


def vectors(a):
    w, v = eigh(a)
    branch = lax.cond(a[0, 0] > 0, axis, lambda a: svd(a)[2][0], a)
    return svd(a[:2]), v[:, jnp.argsort(-w)], v[:, w.argmax()], lax.map(axis, a[None]), branch


@pytest.mark.parametrize("fn", [invariant, vectors])
def test_vectors_and_results_that_ignore_their_signs_are_allowed(fn):
    assert signs_of(fn).first_dependent() is None


@pytest.mark.parametrize(
    "fn",
    [
        lambda a: svd(a[:2])[2][0] @ a,
        lambda a: 0.5 * axis(a),
        lambda a: axis(a)[0] * axis(a.T @ a)[0] > 0,
        lambda a: axis(a)[axis(a).argmax()],
        lambda a: lax.fori_loop(0, 2, lambda _, x: x + axis(a), a[0]),
        lambda a: lax.cond(a[0, 0] > 0, lambda: axis(a) @ a, lambda: axis(a)),
        solved,
    ],
)
def test_any_other_result_that_changes_with_a_sign_is_found(fn):
    assert signs_of(lambda a: (svd(a)[0], fn(a))).first_dependent() == 1


def test_only_whole_vectors_and_pairs_of_them_are_negated():
    def fn(a):
        return *svd(a), a @ a

    u, s, vt, other = expected = list(map(np.asarray, fn(A)))
    signs, flip = signs_of(fn), np.float32([1, -1, -1, 1])

    def is_right(*got):
        return all(map(np.array_equal, signs.matched(got, expected), expected))

    assert is_right(u * flip, s, vt * flip[:, None], other)
    assert not is_right(u * flip, s, vt, other)
    assert not is_right(u * flip[:, None], s, vt * flip, other)
    assert not is_right(u, -s, vt, other)
    assert not is_right(u, s, vt, -other)
