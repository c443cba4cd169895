"""The chart of boot times."""

import matplotlib.pyplot as plt

METHODS = {
    "jit": "jax.jit",
    "jax-cache": "jax.jit and JAX's cache",
    "jax": "jaxdepot",
    "native": "jaxdepot, native",
}
_TITLES = {"ilqr": "iLQR", "mjx": "MJX step"}


def draw(boots, path):
    """`boots` holds the times of each method, by workload."""
    plt.rcParams.update({"font.size": 10, "svg.hashsalt": "", "svg.fonttype": "none"})
    figure, axes = plt.subplots(1, len(boots), figsize=(9, 2.2), sharey=True, layout="constrained")
    for axis, (workload, times) in zip(axes, boots.items(), strict=True):
        whole = [times[method]["seconds"] for method in METHODS]
        colours = ["#1a7f5a" if "jaxdepot" in label else "#64748b" for label in METHODS.values()]
        bars = axis.barh(METHODS.values(), whole, color=colours)
        axis.bar_label(bars, [f"{seconds:.2f} s" for seconds in whole], padding=3)
        axis.set(title=_TITLES[workload], xlim=(0, 1.2 * max(whole)), xticks=[])
        axis.spines[:].set_visible(False)
        axis.tick_params(length=0)
    axes[0].invert_yaxis()
    figure.supxlabel("From process start to the first result", fontsize=10)
    figure.savefig(path, metadata={"Date": None, "Creator": None, "Type": None, "Format": None})
