"""The loader needs no jax, and a second runtime can join it."""

import json
import sys

import numpy as np

import jaxdepot
from jaxdepot.protocol.documents import encode
from jaxdepot.runtimes.jax.machine import this_machine

X = np.arange(3, dtype=np.float32)

# It claims this machine's target, and runs a NumPy function in place of the code that it is given.
_OTHER_RUNTIME = """
import types
import numpy as np
from jaxdepot.arguments.trees import Trees
from jaxdepot.host.target_file import read_target_file
from pathlib import Path

class Runtime:
    trees = Trees()
    def target(self, backend=None, arguments=None):
        return read_target_file(Path("robot.json"))
    def load(self, code, constants, interface, checker, backend):
        return types.SimpleNamespace(call=lambda x: len(code) + 0 * checker.check(0, x)[0])
    def wait(self, result):
        pass

open_runtime = Runtime
"""
_BOOT = """
import json, os, sys
sys.modules["jax"] = sys.modules["jaxlib"] = None
import numpy as np
import jaxdepot
from jaxdepot.runtimes import protocol

protocol._MODULES["jax"] = "other_runtime"
x = {"gains": np.ones(3, np.float32)}
step = jaxdepot.Client().load(os.environ["PROGRAM_NAME"] + "@latest", args=(x,))
try:
    step({"gains": np.ones(4, np.float32)})
except jaxdepot.SignatureError as error:
    print(json.dumps([step.report.source, step.report.warmed, int(step(x)[0]) > 0, str(error)]))
"""


def test_another_runtime_is_resolved_fetched_cached_and_checked_with_no_jax(world):
    world.push(jaxdepot.Program(world.name, lambda x: 3 * x["gains"], ({"gains": X},)))
    world.write(other_runtime=_OTHER_RUNTIME)
    (world.folder / "robot.json").write_bytes(encode(this_machine()))
    for source in "registry", "cache":
        process = world.process(sys.executable, "-c", _BOOT)
        *outcome, error = json.loads(process.stdout or repr(process.stderr))
        assert outcome == [source, True, True]
        assert "args[0]['gains'] = float32[3], but got float32[4]" in error


def test_boot_by_name_imports_nothing_that_reads_source(world):
    world.write(
        tuning="""
        import dataclasses, jax

        @jax.tree_util.register_dataclass
        @dataclasses.dataclass
        class State:
            x: object
            modes: frozenset = dataclasses.field(metadata={"static": True})

        ARGS = State(1.0, frozenset("ab")), range(3)
        """
    )
    world.run(
        """
        from tuning import ARGS
        fn = lambda state, steps: state.x * len(steps)
        jaxdepot.Client().push(jaxdepot.Program(NAME, fn, ARGS, static_argnums=1))
        """
    )
    result, modules = world.run(
        """
        import sys
        from tuning import ARGS
        result = jaxdepot.Client().load(NAME + "@latest", args=ARGS)(*ARGS)
        done([float(result), [name for name in sys.modules if name.startswith("jaxdepot.source")]])
        """
    )
    assert (result, modules) == (3, [])
