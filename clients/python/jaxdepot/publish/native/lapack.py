"""C for the LAPACK routines that JAX calls: linalg.h has the direct solvers, and Eigen the rest."""

import math
import re
from collections.abc import Callable

from jaxdepot.publish.native.step import EigenUnit, Step, c_type, loops
from jaxdepot.publish.native.thunks import Array, CustomCall, UnsupportedError

# For the message, where LAPACK's name would tell a JAX user nothing.
_KNOWN_AS = {
    "geev": "eig",
    "gees": "schur",
    "gehrd": "hessenberg",
    "geqp3": "qr with pivoting",
    "gesvd": "svd by the QR algorithm",
    "sytrd": "tridiagonal",
}


class _Call:
    """One matrix of a batched call. Its routine returns a statement about matrix number `item`."""

    def __init__(self, step: Step, thunk: CustomCall) -> None:
        self.step, self.options = step, thunk.options
        self.arguments, self.results = thunk.arguments, thunk.results
        self.real = c_type(thunk.results[0].dtype)
        self.batch_shape = thunk.arguments[-1 if "gtsv" in thunk.target else 0].shape[:-2]
        self.copies: list[str] = []

    def item(self, array: Array) -> str:
        """Return a pointer to this item's part of an array."""
        axes = list(range(len(array.shape)))
        if len(axes) == len(self.batch_shape) + 2:
            axes[-2:] = axes[-1], axes[-2]
        if not array.has_order(axes):
            raise UnsupportedError("linear algebra on matrices that are not column-major")
        size = math.prod(array.shape[len(self.batch_shape) :])
        return f"{self.step.elements_of(array)} + item * {size}"

    def in_place(self, argument: int, result: int) -> str:
        """Return a pointer into a result that starts out as an argument."""
        source, target = self.arguments[argument].buffer, self.results[result].buffer
        if source != target:
            to, given = self.step.bytes_of(target), self.step.bytes_of(source)
            self.copies.append(f"memcpy({to}, {given}, {source.size});")
        return self.item(self.results[result])

    @property
    def info(self) -> str:
        """This item's status, from which JAX makes NaNs."""
        return f"{self.step.elements_of(self.results[-1])}[item]"

    def scratch(self, count: int) -> str:
        """Reserve room for `count` numbers."""
        return self.step.scratch(self.real, count * (4 if self.real == "float" else 8))

    def eigen(self, source: str, function: str, prototype: str, capacity: int = 0) -> str:
        """Link one of the routines over Eigen, and return its name."""
        return self.step.eigen(EigenUnit(source, self.real, capacity), function, prototype)

    def has(self, option: str, value: str) -> int:
        """Return a C truth value for whether an option is set so."""
        return int(self.options[option] == value)


def lapack(step: Step, thunk: CustomCall) -> str:
    """Return C for a call of LAPACK.

    Raises:
        UnsupportedError: native builds lack this routine, or its complex form.
    """
    found = re.fullmatch(r"lapack_([sdcz])(\w+?)_ffi", thunk.target)
    precision, name = found.groups() if found else ("", "")
    if precision in ("c", "z"):
        raise UnsupportedError(f"linear algebra on complex matrices ({thunk.target})")
    if name not in _ROUTINES:
        raise UnsupportedError(f"{_KNOWN_AS.get(name, 'a LAPACK routine')} ({thunk.target})")
    if not thunk.arguments[0].size:
        raise UnsupportedError(f"linear algebra on empty matrices ({thunk.target})")
    call = _Call(step, thunk)
    statement = _ROUTINES[name](call)
    return "\n".join([*call.copies, loops([("item", math.prod(call.batch_shape))], statement)])


def _potrf(call: _Call) -> str:
    n = call.arguments[0].shape[-1]
    return f"{call.info} = potrf({n}, {call.in_place(0, 0)}, {call.has('uplo', 'L')});"


def _getrf(call: _Call) -> str:
    m, n = call.arguments[0].shape[-2:]
    return f"{call.info} = getrf({m}, {n}, {call.in_place(0, 0)}, {call.item(call.results[1])});"


def _trsm(call: _Call) -> str:
    a, b = call.arguments
    (m, n), order = b.shape[-2:], a.shape[-1]
    left = call.has("side", "L")
    # x a = b is a' x' = b', so the right side solves for rows, with the matrix transposed.
    transposed = call.has("trans_x", "N") != left
    lower = int(call.has("uplo", "L") != transposed)
    strides = f"{order}, 1" if transposed else f"1, {order}"
    count, between, within = (n, m, 1) if left else (m, 1, m)
    matrix = f"{order}, {call.item(a)}, {strides}, {lower}, {call.has('diag', 'U')}"
    vector = f"{call.in_place(1, 0)} + vector * {between}, {within}"
    return loops([("vector", count)], f"trsv({matrix}, {vector});")


def _gtsv(call: _Call) -> str:
    n, columns = call.arguments[3].shape[-2:]
    arrays = ", ".join(call.in_place(i, i) for i in range(4))
    return f"{call.info} = gtsv({n}, {columns}, {arrays});"


def _geqrf(call: _Call) -> str:
    m, n = call.arguments[0].shape[-2:]
    geqrf = call.eigen("qr.cc", "geqrf", "void {}(long, long, real *, real *, real *)")
    tau = call.item(call.results[1])
    return f"{geqrf}({m}, {n}, {call.in_place(0, 0)}, {tau}, {call.scratch(n)});"


def _orgqr(call: _Call) -> str:
    a, tau = call.arguments
    (m, n), k = a.shape[-2:], tau.shape[-1]
    orgqr = call.eigen("qr.cc", "orgqr", "void {}(long, long, long, real *, real *, real *)")
    arrays = f"{call.in_place(0, 0)}, {call.item(tau)}, {call.scratch(m * k + n)}"
    return f"{orgqr}({m}, {n}, {k}, {arrays});"


def _ormqr(call: _Call) -> str:
    a, tau, c = call.arguments
    (m, n), k = c.shape[-2:], tau.shape[-1]
    prototype = "void {}(long, long, long, real *, real *, bool, bool, real *, real *)"
    ormqr = call.eigen("qr.cc", "ormqr", prototype)
    side = f"{call.has('left', 'true')}, {call.has('transpose', 'true')}"
    q = f"{call.item(a)}, {call.item(tau)}, {side}"
    return f"{ormqr}({m}, {n}, {k}, {q}, {call.in_place(2, 0)}, {call.scratch(m + n)});"


def _gesdd(call: _Call) -> str:
    m, n = call.arguments[0].shape[-2:]
    vectors = {"A": max(m, n), "S": min(m, n), "N": 0}[call.options["mode"]]
    capacity = _capacity(min(m, n))
    prototype = "int32_t {}(long, long, long, real *, real *, real *, real *, real *)"
    gesdd = call.eigen("svd.cc", "gesdd", prototype, capacity)
    arrays = ", ".join(map(call.item, (call.arguments[0], *call.results[1:4])))
    scratch = call.scratch(6 * capacity**2 + max(m, n) * (min(m, n) + vectors + 2))
    return f"{call.info} = {gesdd}({m}, {n}, {vectors}, {arrays}, {scratch});"


def _syevd(call: _Call) -> str:
    n = call.arguments[0].shape[-1]
    capacity = _capacity(n)
    syevd = call.eigen(
        "eigh.cc", "syevd", "int32_t {}(long, bool, real *, real *, real *)", capacity
    )
    arrays = f"{call.in_place(0, 0)}, {call.item(call.results[1])}, {call.scratch(2 * capacity**2)}"
    return f"{call.info} = {syevd}({n}, {call.has('uplo', 'L')}, {arrays});"


def _capacity(order: int) -> int:
    """Round a size up, so that programs share their compiled solvers."""
    return max(32, 1 << (order - 1).bit_length())


_ROUTINES: dict[str, Callable[[_Call], str]] = {
    "geqrf": _geqrf,
    "gesdd": _gesdd,
    "getrf": _getrf,
    "gtsv": _gtsv,
    "orgqr": _orgqr,
    "ormqr": _ormqr,
    "potrf": _potrf,
    "syevd": _syevd,
    "trsm": _trsm,
}
