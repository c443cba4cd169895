"""Refuse to use XLA in a process that was forked after XLA had started.

A fork copies XLA's thread pools without their threads, so the first call would wait for ever.
"""

import contextlib
import os
import sys
import threading

from jaxdepot.errors import Error

_has_inherited_xla = False


def check_not_forked() -> None:
    """Raise `Error` if this process inherited a running XLA."""
    if _has_inherited_xla:
        raise Error(
            "this process was forked after JAX had started, and XLA cannot run in it. Fork before "
            'the first use of JAX, or use multiprocessing.get_context("spawn") or "forkserver"'
        )


def _note_fork() -> None:
    global _has_inherited_xla
    with contextlib.suppress(Exception):  # a private call; without it, this is as JAX alone is
        if "jax" in sys.modules:
            from jaxdepot.runtimes.jax import jax_private

            _has_inherited_xla = jax_private.has_started_backend()


def _has_only_python_threads() -> bool:
    # After a fork, the main thread's `native_id` may still be the parent's.
    pythons = {os.getpid(), *(thread.native_id for thread in threading.enumerate())}
    return pythons.issuperset(map(int, os.listdir("/proc/self/task")))


os.register_at_fork(after_in_child=_note_fork)

# The fork may have come before this import. A running XLA always has threads of its own.
with contextlib.suppress(OSError):
    if _has_only_python_threads():
        _note_fork()
