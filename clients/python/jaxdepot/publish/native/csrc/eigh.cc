/* LAPACK's syevd, for matrices of order at most CAPACITY. */
#include "eigen.h"

#include <Eigen/Eigenvalues>

/* With a capacity, Eigen's solver holds its matrices inline, and so can live in the scratch. */
using Square = Eigen::Matrix<Real, Dynamic, Dynamic, Eigen::ColMajor, CAPACITY, CAPACITY>;
using Column = Eigen::Matrix<Real, Dynamic, 1, Eigen::ColMajor, CAPACITY, 1>;
struct Solver {
  Square vectors;
  Column diagonal, subdiagonal, tau;
};
static_assert(sizeof(Solver) <= 2 * CAPACITY * CAPACITY * sizeof(Real));

/* Replaces a matrix with its eigenvectors. `scratch` holds 2 CAPACITY². Returns 0 on success.
 *
 * These are the steps of Eigen's SelfAdjointEigenSolver, which would itself put a matrix on the
 * stack to form Q. */
extern "C" int32_t ROUTINE(syevd)(Index n, bool lower, Real *data, Real *values, Real *scratch) {
  MatrixView a(data, n, n);
  if (!lower) a.triangularView<Eigen::StrictlyLower>() = a.transpose();
  a.triangularView<Eigen::StrictlyUpper>().setZero();
  if (!a.allFinite()) return 1;
  const Real scale = scale_of(a);
  a /= scale;

  auto &[vectors, diagonal, subdiagonal, tau] = *new (scratch) Solver;
  tau.resize(n - 1);
  Eigen::internal::tridiagonalization_inplace(a, tau);
  diagonal = a.diagonal();
  subdiagonal = a.diagonal(-1);
  vectors.setIdentity(n, n);
  for (Index j = n - 2; j >= 0; j--)
    vectors.bottomRightCorner(n - 1 - j, n - 1 - j)
        .applyHouseholderOnTheLeft(a.col(j).tail(n - 2 - j), tau[j], values);

  const auto status =
      Eigen::internal::computeFromTridiagonal_impl(diagonal, subdiagonal, 30, true, vectors);
  a = vectors;
  VectorView(values, n) = diagonal * scale;
  return status != Eigen::Success;
}
