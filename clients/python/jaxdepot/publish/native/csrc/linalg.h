/* The direct solvers, with LAPACK's names, storage and results. Matrices are column-major.
 * Included once for each `real`.
 *
 * At a robot's sizes a library spends its time on dispatch, while these loops unroll into the
 * kernels around them. The factorisations that need more care are Eigen's. */

#define ROUTINE INLINE __attribute__((overloadable))

ROUTINE real magnitude(real x) { return __builtin_elementwise_abs(x); }

ROUTINE void swap(real *a, real *b) {
  const real kept = *a;
  *a = *b;
  *b = kept;
}

/* Cholesky, in place. Returns 0, or the order of the first minor that is not positive. */
ROUTINE int32_t potrf(ptrdiff_t n, real *restrict a, bool lower) {
  const ptrdiff_t row = lower ? 1 : n, column = lower ? n : 1;
  int32_t info = 0;
  FOR(j, 0, n) {
    real *restrict l = a + j * column;
    FOR(k, 0, j) {
      const real *done = a + k * column;
      FOR(i, j, n) l[i * row] -= done[i * row] * done[j * row];
    }
    if (l[j * row] <= 0 && !info) info = (int32_t)j + 1;
    l[j * row] = __builtin_elementwise_sqrt(l[j * row]);
    const real inverse = 1 / l[j * row];
    FOR(i, j + 1, n) l[i * row] *= inverse;
  }
  return info;
}

/* LU with partial pivoting, in place. Returns 0, or the place of the first zero pivot. */
ROUTINE int32_t getrf(ptrdiff_t m, ptrdiff_t n, real *restrict a, int32_t *restrict pivots) {
  int32_t info = 0;
  FOR(j, 0, m < n ? m : n) {
    real *l = a + j * m;
    ptrdiff_t pivot = j;
    FOR(i, j + 1, m) if (magnitude(l[i]) > magnitude(l[pivot])) pivot = i;
    pivots[j] = (int32_t)pivot + 1;
    if (pivot != j) FOR(k, 0, n) swap(&a[j + k * m], &a[pivot + k * m]);
    if (l[j] != 0) {
      const real inverse = 1 / l[j];
      FOR(i, j + 1, m) l[i] *= inverse;
    } else if (!info) {
      info = (int32_t)j + 1;
    }
    FOR(k, j + 1, n) {
      const real u = a[j + k * m];
      FOR(i, j + 1, m) a[i + k * m] -= l[i] * u;
    }
  }
  return info;
}

/* Solves a triangular system for one vector, in place. Element (i, j) is a[i*row + j*column]. */
ROUTINE void trsv(ptrdiff_t n, const real *restrict a, ptrdiff_t row, ptrdiff_t column, bool lower,
                  bool unit, real *restrict x, ptrdiff_t step) {
  FOR(count, 0, n) {
    const ptrdiff_t j = lower ? count : n - 1 - count;
    const real inverse = unit ? 1 : 1 / a[j * row + j * column];
    if (row == 1) { /* Go along whichever of columns and rows is contiguous. */
      const real solved = x[j * step] *= inverse;
      FOR(i, lower ? j + 1 : 0, lower ? n : j) x[i * step] -= a[i + j * column] * solved;
    } else {
      real rest = x[j * step];
      FOR(i, lower ? 0 : j + 1, lower ? j : n) {
#pragma clang fp reassociate(on)
        rest -= a[j * row + i * column] * x[i * step];
      }
      x[j * step] = rest * inverse;
    }
  }
}

/* Solves a tridiagonal system with partial pivoting, in place. As in JAX, each diagonal has n
 * elements, and the first of `below` is unused. Returns 0, or the place of a zero pivot. */
ROUTINE int32_t gtsv(ptrdiff_t n, ptrdiff_t columns, real *restrict below, real *restrict diagonal,
                     real *restrict above, real *restrict b) {
  real *second = below + 1; /* Once eliminated, it holds the second diagonal above. */
  FOR(i, 0, n - 1) {
    real eliminated = second[i];
    second[i] = 0;
    if (magnitude(eliminated) > magnitude(diagonal[i])) {
      swap(&diagonal[i], &eliminated);
      swap(&above[i], &diagonal[i + 1]);
      if (i < n - 2) swap(&second[i], &above[i + 1]);
      FOR(k, 0, columns) swap(&b[i + k * n], &b[i + 1 + k * n]);
    }
    if (diagonal[i] == 0) return (int32_t)i + 1;
    const real factor = eliminated / diagonal[i];
    diagonal[i + 1] -= factor * above[i];
    if (i < n - 2) above[i + 1] -= factor * second[i];
    FOR(k, 0, columns) b[i + 1 + k * n] -= factor * b[i + k * n];
  }
  if (diagonal[n - 1] == 0) return (int32_t)n;
  FOR(k, 0, columns) {
    real *x = b + k * n;
    for (ptrdiff_t i = n - 1; i >= 0; i--) {
      if (i < n - 1) x[i] -= above[i] * x[i + 1];
      if (i < n - 2) x[i] -= second[i] * x[i + 2];
      x[i] /= diagonal[i];
    }
  }
  return 0;
}

#undef ROUTINE
