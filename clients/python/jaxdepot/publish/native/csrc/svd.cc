/* LAPACK's gesdd, for matrices whose shorter side is at most CAPACITY. */
#include "eigen.h"

#include <Eigen/SVD>

/* With a capacity, Eigen's solver holds its matrices inline, and so can live in the scratch. */
using Square = Eigen::Matrix<Real, Dynamic, Dynamic, Eigen::ColMajor, CAPACITY, CAPACITY>;
struct Solver {
  Square r;
  Eigen::JacobiSVD<Square, Eigen::NoQRPreconditioner> svd;
};
constexpr Index solver_size = 6 * CAPACITY * CAPACITY;
static_assert(sizeof(Solver) <= solver_size * sizeof(Real));

/* `vectors` is how many singular vectors of the longer side are wanted, and 0 for none at all.
 * `scratch` holds solver_size + max(m, n) * (min(m, n) + vectors + 2). Returns 0 on success. */
extern "C" int32_t ROUTINE(gesdd)(Index m, Index n, Index vectors, Real *data, Real *values,
                                  Real *u, Real *vt, Real *scratch) {
  const MatrixView a(data, m, n);
  if (!a.allFinite()) return 1;

  /* A wide matrix is transposed, and QR leaves a square one to decompose. */
  const Index height = std::max(m, n), width = std::min(m, n);
  Solver &solver = *new (scratch) Solver;
  MatrixView tall(scratch + solver_size, height, width);
  MatrixView left(tall.data() + tall.size(), height, vectors);
  Real *tau = left.data() + left.size(), *row = tau + height;
  const Real scale = scale_of(a);
  if (m >= n)
    tall = a / scale;
  else
    tall = a.transpose() / scale;
  factor_qr(tall, tau, row);
  solver.r = tall.topRows(width).triangularView<Eigen::Upper>();
  solver.svd.compute(solver.r, vectors ? Eigen::ComputeFullU | Eigen::ComputeFullV : 0);
  VectorView(values, width) = solver.svd.singularValues() * scale;
  if (!vectors) return 0;

  left.setIdentity();
  left.topLeftCorner(width, width) = solver.svd.matrixU();
  apply_q(tall, tau, width, true, false, left, row);
  if (m >= n) {
    MatrixView(u, m, vectors) = left;
    MatrixView(vt, n, n) = solver.svd.matrixV().transpose();
  } else {
    MatrixView(u, m, m) = solver.svd.matrixV();
    MatrixView(vt, vectors, n) = left.transpose();
  }
  return 0;
}
