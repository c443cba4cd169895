"""C for each operation of a schedule."""

from jaxdepot.publish.native import thunks
from jaxdepot.publish.native.fft import fft
from jaxdepot.publish.native.lapack import lapack
from jaxdepot.publish.native.llvm import Function, Module
from jaxdepot.publish.native.products import convolution, dot
from jaxdepot.publish.native.step import EigenUnit, Step, block, c_type, indices, loops, offset
from jaxdepot.publish.native.thunks import UnsupportedError


def write_operation(step: Step, thunk: thunks.Operation, module: Module) -> str:
    """Return the body of a step's function.

    Raises:
        UnsupportedError: native builds lack this form of the operation.
    """
    match thunk:
        case thunks.Kernel():
            return _kernel(step, thunk, _function(module, thunk.name))
        case thunks.Copy():
            return _copy(step, thunk)
        case thunks.Dot():
            return dot(step, thunk)
        case thunks.Convolution():
            return convolution(step, thunk)
        case thunks.Sort():
            return _sort(step, thunk, _function(module, thunk.comparator))
        case thunks.TopK():
            return _top_k(step, thunk)
        case thunks.Fft():
            return fft(step, thunk)
        case thunks.CustomCall() if thunk.target.startswith("lapack_"):
            return lapack(step, thunk)
        case thunks.CustomCall():
            return _special_function(step, thunk)


def _function(module: Module, name: str) -> Function:
    if name not in module.functions:
        raise UnsupportedError(f"the kernel {name}, for which XLA wrote no LLVM IR")
    return module.functions[name]


def _kernel(step: Step, thunk: thunks.Kernel, function: Function) -> str:
    step.declarations.append(f"void *{function.symbol}(const struct frame *);")
    buffers = ", ".join(f"{{{step.bytes_of(buffer)}, {buffer.size}}}" for buffer in thunk.buffers)
    x, y, z = thunk.workgroups
    frame = f"&workgroups, &(struct dim3){{x, y, z}}, {len(thunk.buffers)}, buffers"
    call = f"{function.symbol}(&(struct frame){{{frame}}});"
    return "\n".join(
        [
            f"const struct buffer buffers[] = {{{buffers}}};",
            f"const struct dim3 workgroups = {{{x}, {y}, {z}}};",
            loops([("z", z), ("y", y), ("x", x)], call),
        ]
    )


def _copy(step: Step, thunk: thunks.Copy) -> str:
    source, target = thunk.source, thunk.destination
    if not source.size or source == target:
        return ""
    given, to = step.bytes_of(source.buffer), step.bytes_of(target.buffer)
    order = sorted(range(len(target.shape)), key=lambda axis: -target.strides[axis])
    if source.has_order(order):
        return f"memmove({to}, {given}, {source.buffer.size});"
    names, size = indices("i", len(order)), source.itemsize
    to += f" + ({offset(names, target.strides)}) * {size}"
    given += f" + ({offset(names, source.strides)}) * {size}"
    bounds = [(names[axis], target.shape[axis]) for axis in order]
    return loops(bounds, f"memcpy({to}, {given}, {size});")


def _sort(step: Step, thunk: thunks.Sort, function: Function) -> str:
    first = thunk.arrays[0]
    if not first.size:
        return ""
    n, others = first.shape[thunk.axis], [a for a in range(len(first.shape)) if a != thunk.axis]
    names = indices("i", len(others))
    starts = [
        f"{step.bytes_of(array.buffer)} + "
        f"({offset(names, [array.strides[axis] for axis in others])}) * {array.itemsize}"
        for array in thunk.arrays
    ]
    strides = [array.strides[thunk.axis] * array.itemsize for array in thunk.arrays]
    before = _comparator(step, function, strides)
    positions = step.scratch("int32_t", 8 * n)
    spare = step.scratch("char", n * max(array.itemsize for array in thunk.arrays))
    return loops(
        zip(names, (first.shape[axis] for axis in others), strict=True),
        f"char *const lines[] = {{{', '.join(starts)}}};",
        f"const int32_t *order = sorted_positions({n}, {n}, {before}, lines, {positions});",
        *(
            f"permute({n}, order, lines[{i}], {strides[i]}, {array.itemsize}, {spare});"
            for i, array in enumerate(thunk.arrays)
        ),
    )


def _comparator(step: Step, function: Function, strides: list[int]) -> str:
    """Wrap XLA's comparator, which takes a pointer to each array's two elements in turn."""
    name = "_".join(["before", function.symbol, *map(str, strides)])
    pairs = [f"lines[{i}] + {at} * {stride}L" for i, stride in enumerate(strides) for at in "ab"]
    if function.returns_bool:
        prototype = f"bool {function.symbol}(char **);"
        call = [f"return {function.symbol}(elements);"]
    else:
        prototype = f"void {function.symbol}(bool *, void *, char **, void *, void *, void *);"
        call = ["bool is;", f"{function.symbol}(&is, 0, elements, 0, 0, 0);", "return is;"]
    definition = block(
        f"INLINE bool {name}(const void *context, int32_t a, int32_t b)",
        "char *const *lines = context;",
        f"char *elements[] = {{{', '.join(pairs)}}};",
        *call,
    )
    step.declarations += [prototype, definition]
    return name


def _top_k(step: Step, thunk: thunks.TopK) -> str:
    values = f"(float *){step.bytes_of(thunk.values)} + row * {thunk.length}"
    top = f"(float *){step.bytes_of(thunk.top)} + row * {thunk.k}"
    places = f"(int32_t *){step.bytes_of(thunk.indices)} + row * {thunk.k}"
    scratch = step.scratch("int32_t", 8 * thunk.length)
    call = f"top_k({thunk.length}, {thunk.k}, {values}, {top}, {places}, {scratch});"
    return loops([("row", thunk.rows)], call)


def _special_function(step: Step, thunk: thunks.CustomCall) -> str:
    name = {"cpu_lgamma_ffi": "lgamma", "cpu_digamma_ffi": "digamma"}.get(thunk.target)
    if name is None:
        raise UnsupportedError(f"the custom call {thunk.target}")
    (x,), (y,) = thunk.arguments, thunk.results
    if x.dtype not in ("float32", "float64") or x.strides != y.strides:
        raise UnsupportedError(f"{name} of this {x.dtype} array")
    unit = EigenUnit("special.cc", c_type(x.dtype))
    function = step.eigen(unit, name, "void {}(long, const real *, real *)")
    return f"{function}({x.size}, {step.elements_of(x)}, {step.elements_of(y)});"
