"""Compiling a function of trees natively, and comparing it with `jax.jit`."""

import os
import subprocess

import jax
import numpy as np

from jaxdepot.publish.native.compiler import FlatProgram, compile_image
from jaxdepot.runtimes.jax.machine import this_host
from jaxdepot.runtimes.native.cpus import CPUS, best_cpu
from jaxdepot.runtimes.native.library import Library

IS_THOROUGH = "NATIVE_THOROUGH" in os.environ  # as under `make test-native`
CPU = best_cpu(this_host()).name


def paths_of(tree):
    return [jax.tree_util.keystr(path) for path, _ in jax.tree.leaves_with_path(tree)]


def image_of(fn, *args, name="program", cpu=CPU, constants=(), c_flags=(), **named):
    """Compile `fn(*constants, *args, **named)`."""
    leaves, tree = jax.tree.flatten((args, named))

    def flat(*given):
        args, named = tree.unflatten(given[len(constants) :])
        return jax.tree.leaves(fn(*given[: len(constants)], *args, **named))

    outputs = paths_of(jax.eval_shape(fn, *constants, *args, **named))
    program = FlatProgram(name, flat, constants, leaves, paths_of(args) + paths_of(named), outputs)
    return compile_image(program, CPUS[cpu], c_flags)


def assert_close(got, wanted, paths, tolerance):
    """Compare each array, relative to its largest finite element. Integers must be equal."""
    for path, a, b in zip(paths, got, map(np.asarray, wanted), strict=True):
        assert (a.dtype, a.shape) == (b.dtype, b.shape), path
        if b.dtype.kind in "fc":
            scale = float(np.abs(b[np.isfinite(b)]).max(initial=0))
            allowed = tolerance * float(np.finfo(b.dtype).eps) * scale
            np.testing.assert_allclose(a, b, rtol=0, atol=allowed, err_msg=path)
        else:
            np.testing.assert_array_equal(a, b, err_msg=path)


def assert_like_jit(fn, *cases, tolerance=200):
    """Compile for the first tuple of arguments, and compare on each. `tolerance` counts ulps."""
    library, jitted = Library(image_of(fn, *cases[0])), jax.jit(fn)
    for args in cases:
        wanted = jitted(*args)
        got = library.call(*jax.tree.leaves(args))
        assert_close(got, jax.tree.leaves(wanted), paths_of(wanted), tolerance)


def run(*command, **options):
    """Return a command's output, or fail with all that it printed."""
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
