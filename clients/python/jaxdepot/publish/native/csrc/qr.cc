/* LAPACK's geqrf, orgqr and ormqr. */
#include "eigen.h"

/* `scratch` holds n. */
extern "C" void ROUTINE(geqrf)(Index m, Index n, Real *data, Real *tau, Real *scratch) {
  factor_qr({data, m, n}, tau, scratch);
}

/* Replaces k reflectors with the first n columns of their Q. `scratch` holds m k + n. */
extern "C" void ROUTINE(orgqr)(Index m, Index n, Index k, Real *data, Real *tau, Real *scratch) {
  MatrixView q(data, m, n), reflectors(scratch, m, k);
  reflectors = q.leftCols(k);
  q.setIdentity();
  apply_q(reflectors, tau, k, true, false, q, scratch + m * k);
}

/* Multiplies an m by n matrix by the Q of k reflectors. `scratch` holds m + n. */
extern "C" void ROUTINE(ormqr)(Index m, Index n, Index k, Real *reflectors, Real *tau, bool left,
                               bool transpose, Real *c, Real *scratch) {
  apply_q({reflectors, left ? m : n, k}, tau, k, left, transpose, {c, m, n}, scratch);
}
