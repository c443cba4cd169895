/* Eigen, set up never to allocate, lock or throw. Each file that includes this is compiled once for
 * each REAL that a program needs, and NAME keeps those apart. Matrices are column-major. */
#pragma once

#define EIGEN_MPL2_ONLY
#define EIGEN_NO_DEBUG
#define EIGEN_NO_IO
#define EIGEN_NO_CPUID
#define EIGEN_DONT_PARALLELIZE
/* Temporaries go on the stack. They are vectors: whatever is larger is in the caller's scratch. */
#define EIGEN_STACK_ALLOCATION_LIMIT (~0ul)

#include <Eigen/Core>
#include <Eigen/Householder>

#define JOIN_(a, b) a##_##b
#define JOIN(a, b) JOIN_(a, b)
#define ROUTINE(function) JOIN(function, NAME)

using Eigen::Dynamic;
using Eigen::Index;
using Real = REAL;
using MatrixView = Eigen::Map<Eigen::Matrix<Real, Dynamic, Dynamic>>;
using VectorView = Eigen::Map<Eigen::Matrix<Real, Dynamic, 1>>;

/* Eigen's paths to the heap are never taken. These keep the library from importing an allocator. */
#define UNREACHED __attribute__((weak, visibility("hidden")))
extern "C" UNREACHED void *malloc(std::size_t) noexcept { __builtin_trap(); }
extern "C" UNREACHED void free(void *) noexcept {}
__attribute__((weak)) void *operator new(std::size_t) { __builtin_trap(); }

/* Returns a power of two near the largest element. Dividing by it is exact, and keeps the squares
 * of a matrix's elements from overflowing or vanishing. */
template <class Elements> Real scale_of(const Elements &a) {
  constexpr int limit = std::numeric_limits<Real>::max_exponent - 2; /* 1 / scale stays normal */
  const Real largest = a.cwiseAbs().maxCoeff();
  return std::isnormal(largest) ? std::ldexp(Real(1), std::min(std::ilogb(largest), limit)) : 1;
}

/* LAPACK's larfg: replaces a column with R's element and the reflector, and returns its tau.
 * Eigen's own takes a small column for zero, and -0 for positive, which changes QR's signs. */
inline Real make_reflector(VectorView column) {
  auto below = column.tail(column.size() - 1);
  if ((below.array() == 0).all()) return 0;
  const Real scale = scale_of(column);
  column /= scale;
  const Real alpha = column[0], beta = -std::copysign(column.norm(), alpha);
  below *= 1 / (alpha - beta);
  column[0] = beta * scale;
  return (beta - alpha) / beta;
}

/* Householder QR in place, stored as LAPACK stores it. A zero keeps or loses its sign as it does
 * there, since it may become a pivot: so trailing zeros are skipped, and a zero product is +0.
 * `scratch` holds a row. */
inline void factor_qr(MatrixView a, Real *tau, Real *scratch) {
  for (Index j = 0; j < std::min(a.rows(), a.cols()); j++) {
    Index height = a.rows() - j, end = a.cols();
    tau[j] = make_reflector({&a(j, j), height});
    if (tau[j] == 0) continue;
    while (height > 1 && a(j + height - 1, j) == 0) height--;
    while (end > j + 1 && (a.col(end - 1).segment(j, height).array() == 0).all()) end--;
    const auto below = [&](Index k) { return a.col(k).segment(j + 1, height - 1); };
    for (Index k = j + 1; k < end; k++)
      scratch[k] = -tau[j] * (Real(0) + a(j, k) + below(j).dot(below(k)));
    for (Index k = j + 1; k < end; k++) {
      a(j, k) += scratch[k];
      below(k) += scratch[k] * below(j);
    }
  }
}

/* Multiplies `c` by the Q of `count` reflectors, in place. `scratch` holds a row or a column. */
inline void apply_q(MatrixView reflectors, const Real *tau, Index count, bool left, bool transpose,
                    MatrixView c, Real *scratch) {
  for (Index step = 0; step < count; step++) {
    const Index j = left == transpose ? step : count - 1 - step, height = reflectors.rows() - j;
    const auto essential = reflectors.col(j).tail(height - 1);
    if (left)
      c.bottomRightCorner(height, c.cols()).applyHouseholderOnTheLeft(essential, tau[j], scratch);
    else
      c.bottomRightCorner(c.rows(), height).applyHouseholderOnTheRight(essential, tau[j], scratch);
  }
}
