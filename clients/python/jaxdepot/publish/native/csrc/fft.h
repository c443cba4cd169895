/* The discrete Fourier transform of one line, in double precision, by Stockham's mixed-radix
 * algorithm. FFT libraries allocate their plans, whereas these roots are a constant. */
#pragma once

typedef _Complex double complex128;

/* Transforms the first `n` elements of `line`, which holds 2n, and returns where the result is.
 * roots[k] is exp(-2 pi i k / n), or its conjugate for the inverse. A prime factor p costs n p. */
__attribute__((unused)) static const complex128 *dft(ptrdiff_t n, const complex128 *roots,
                                                     complex128 *line) {
  complex128 *from = line, *to = line + n;
  for (ptrdiff_t stride = 1, radix = 2; stride < n; stride *= radix) {
    while (n / stride % radix) radix++;
    const ptrdiff_t part = n / radix, groups = part / stride;
    FOR(group, 0, groups) FOR(k, 0, radix) {
      const complex128 *in = from + group * stride, twiddle = roots[group * k * stride];
      complex128 *out = to + (group * radix + k) * stride;
      if (radix == 2) {
        FOR(i, 0, stride) out[i] = k ? (in[i] - in[i + part]) * twiddle : in[i] + in[i + part];
        continue;
      }
      FOR(i, 0, stride) {
        complex128 sum = in[i];
        for (ptrdiff_t j = 1, root = 0; j < radix; j++) {
          root += k * part;
          if (root >= n) root -= n;
          sum += in[i + j * part] * roots[root];
        }
        out[i] = sum * twiddle;
      }
    }
    complex128 *done = to;
    to = from;
    from = done;
  }
  return from;
}
