"""`make test-arm`: the jax runtime on emulated Arm CPUs, in each way that it can load."""

import json

from tests.support.arm import arm_python

_BOOT = """
import json, sys, jaxdepot, app

def boot(what):
    loaded = jaxdepot.Client().load(what, warm=False)
    return [loaded.report.source, loaded(app.X).tolist()]

print(json.dumps([boot(eval(what)) for what in sys.argv[1:]]))
"""


def test_an_arm_runner_pushes_and_arm_robots_load_compile_and_keep(world):
    world.write(
        app=f"""
        import jaxdepot, numpy as np
        X = np.arange(3, dtype=np.float32)
        program = jaxdepot.Program("{world.name}", lambda x: 3 * x, (X,))
        unpushed = jaxdepot.Program("{world.name}", lambda x: x + x + x, (X,))
        """
    )
    older, newer = (arm_python(world.folder, cpu, "jax") for cpu in ("cortex-a72", "cortex-a76"))

    def sources(python, *wanted):
        done = world.process(python, "-c", _BOOT, *wanted, cache_dir=f"{python}.cache")
        assert done.returncode == 0, done.stderr
        boots = json.loads(done.stdout)
        assert all(result == [0, 3, 6] for _, result in boots)
        return [source for source, _ in boots]

    pushed = world.cli("push", "app:program", python=newer)
    assert "all of this runner's CPU features" in pushed.stderr
    by_name = repr(f"{world.name}@latest")
    assert sources(newer, "app.program", by_name) == ["registry", "cache"]
    assert sources(older, by_name, *["app.unpushed"] * 2) == ["portable", "compiled", "cache"]
