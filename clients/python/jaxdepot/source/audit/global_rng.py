"""Noticing draws from NumPy's shared generator, which are compiled calls that raise no event."""

import pickle
from collections.abc import Iterator
from types import CodeType

import numpy as np

from jaxdepot.source.fingerprint import impurity
from jaxdepot.source.fingerprint.graph import Hazard

_METHODS = {name for name in dir(np.random.RandomState) if name[0] != "_"}


class GlobalRng:
    """Compares the generator's state before and after a trace."""

    def __init__(self) -> None:
        self._state = _state()
        self._suspects: dict[CodeType, str] = {}  # each with its library
        self._by_proxy = False

    def code_ran(self, code: CodeType, package: str = "") -> None:
        """Note code that may have drawn."""
        self._suspects[code] = package

    def numeric_code_ran(self, code: CodeType) -> None:
        """Note SciPy's code that may draw on its caller's behalf, as in `norm.rvs()`."""
        self._by_proxy = self._by_proxy or not _METHODS.isdisjoint(code.co_names)

    def reasons(self) -> Iterator[Hazard]:
        """Yield the code that drew. If none names a way to, it was another thread."""
        if _state() == self._state:
            return
        suspects = [code for code in self._suspects if not _METHODS.isdisjoint(code.co_names)]
        suspects += self._suspects if self._by_proxy else ()
        suspects.sort(key=lambda code: {"random", "rvs"}.isdisjoint(code.co_names))
        for code in suspects[:1]:
            place = f"{code.co_filename}:{code.co_firstlineno}"
            yield Hazard(place, f"{code.co_name} {impurity.RANDOMNESS}", self._suspects[code])


def _state() -> bytes:
    return pickle.dumps(np.random.get_state(legacy=False))
