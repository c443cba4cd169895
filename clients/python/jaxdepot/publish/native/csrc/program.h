/* What generated code is written against. Sizes are constants at every call, and the routines are
 * inlined, so each call is compiled for its own size. */
#pragma once
#include <stdbool.h>
#include <string.h>

#include "library.h"

#define INLINE static inline __attribute__((always_inline, unused))
#define FOR(i, from, to) for (ptrdiff_t i = (from); i < (to); i++)

/* How XLA calls a kernel. */
struct dim3 {
  uint64_t x, y, z;
};
struct buffer {
  void *data;
  size_t size;
};
struct frame {
  const struct dim3 *workgroups, *workgroup;
  size_t count;
  const struct buffer *buffers;
};

#include "fft.h"
#include "sort.h"
#include "trigonometry.h"

#define real float
#include "linalg.h"
#undef real
#define real double
#include "linalg.h"
#undef real
