/* The special functions that jaxlib computes outside XLA's kernels. */
#include "eigen.h"

#include <unsupported/Eigen/SpecialFunctions>

extern "C" void ROUTINE(lgamma)(Index n, const Real *x, Real *y) {
  for (Index i = 0; i < n; i++) y[i] = Real(Eigen::numext::lgamma(double(x[i])));
}

extern "C" void ROUTINE(digamma)(Index n, const Real *x, Real *y) {
  /* JAX takes the limit at zero, where Eigen gives NaN. */
  for (Index i = 0; i < n; i++)
    y[i] = x[i] == 0 ? -1 / x[i] : Real(Eigen::numext::digamma(double(x[i])));
}
