/* Sorting and top-k, as one stable merge sort of positions. */
#pragma once

/* Whether the element at position `a` must come before the one at `b`. */
typedef bool comparator(const void *context, int32_t a, int32_t b);

/* Returns the positions of the first `keep` of `n` elements, in order. `scratch` holds 2n. */
INLINE const int32_t *sorted_positions(ptrdiff_t n, ptrdiff_t keep, comparator *before,
                                       const void *context, int32_t *scratch) {
  int32_t *from = scratch, *to = scratch + n;
  FOR(i, 0, n) from[i] = (int32_t)i;
#pragma nounroll
  for (ptrdiff_t width = 1; width < n; width *= 2) {
    const ptrdiff_t kept = width < keep ? width : keep; /* the rest of a run cannot matter */
#pragma nounroll
    for (ptrdiff_t start = 0; start < n; start += 2 * width) {
      ptrdiff_t left = start, right = start + width, out = start;
      const ptrdiff_t left_end = left + kept < n ? left + kept : n;
      const ptrdiff_t right_end = right + kept < n ? right + kept : n;
      while (left < left_end && right < right_end) {
        const bool take_right = before(context, from[right], from[left]);
        to[out++] = from[take_right ? right : left];
        right += take_right;
        left += !take_right;
      }
      const ptrdiff_t rest = left < left_end ? left : right;
      const ptrdiff_t end = left < left_end ? left_end : right_end;
      if (rest < end) memcpy(to + out, from + rest, (size_t)(end - rest) * sizeof *to);
    }
    int32_t *merged = to;
    to = from;
    from = merged;
  }
  return from;
}

/* Puts `n` elements of `size` bytes, `stride` bytes apart, in that order. `scratch` holds them. */
INLINE void permute(ptrdiff_t n, const int32_t *positions, char *data, ptrdiff_t stride,
                    size_t size, char *scratch) {
  FOR(i, 0, n) memcpy(scratch + (size_t)i * size, data + positions[i] * stride, size);
  FOR(i, 0, n) memcpy(data + i * stride, scratch + (size_t)i * size, size);
}

/* XLA's total order of floats: -NaN < -inf < -0 < +0 < inf < NaN. */
INLINE int32_t total_order(float value) {
  int32_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits < 0 ? bits ^ INT32_MAX : bits;
}

INLINE bool is_greater(const void *values, int32_t a, int32_t b) {
  return total_order(((const float *)values)[a]) > total_order(((const float *)values)[b]);
}

INLINE void top_k(ptrdiff_t n, ptrdiff_t k, const float *values, float *top, int32_t *indices,
                  int32_t *scratch) {
  const int32_t *positions = sorted_positions(n, k, is_greater, values, scratch);
  FOR(i, 0, k) top[i] = values[indices[i] = positions[i]];
}
