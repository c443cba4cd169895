/* Large matrix products, by Eigen's blocked kernel. */
#include "eigen.h"

constexpr Index block = 256;

/* Gives Eigen the scratch to pack its blocks into. */
struct Blocking : Eigen::internal::level3_blocking<Real, Real> {
  Blocking(Index m, Index n, Index k, Real *scratch) {
    m_mc = std::min(m, block);
    m_nc = std::min(n, block);
    m_kc = std::min(k, block);
    m_blockA = scratch;
    m_blockB = scratch + (m_mc * m_kc + 15) / 16 * 16;
  }
};

template <int a_order, int b_order>
constexpr auto product =
    Eigen::internal::general_matrix_matrix_product<Index, Real, a_order, false, Real, b_order, false,
                                                   Eigen::ColMajor, 1>::run;

/* c = a b, where a is m by k and b is k by n. Each has a stride between rows and one between
 * columns, of which one is 1. `scratch` holds 16 + min(k, 256) * (min(m, 256) + min(n, 256)). */
extern "C" void ROUTINE(gemm)(Index m, Index n, Index k, const Real *a, Index a_row, Index a_column,
                              const Real *b, Index b_row, Index b_column, Real *c, Index c_column,
                              Real *scratch) {
  using Eigen::ColMajor, Eigen::RowMajor;
  for (Index j = 0; j < n; j++) VectorView(c + j * c_column, m).setZero();
  const auto run = a_row == 1 ? b_row == 1 ? product<ColMajor, ColMajor> : product<ColMajor, RowMajor>
                   : b_row == 1 ? product<RowMajor, ColMajor>
                                : product<RowMajor, RowMajor>;
  Blocking blocking(m, n, k, scratch);
  run(m, n, k, a, a_row * a_column, b, b_row * b_column, c, 1, c_column, 1, blocking, nullptr);
}
