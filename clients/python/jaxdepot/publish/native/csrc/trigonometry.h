/* sin, cos and tan of a float, for kernels that would call libm's. These have no branch and no
 * table, so loops over them vectorise. They work in doubles, and are within one ulp everywhere. */
#pragma once

#define FOR_KERNELS __attribute__((always_inline))

INLINE double fraction(double x) { return x - __builtin_roundeven(x); }

/* Returns |x| / 2 pi, less the nearest integer. All but the last part of 1 / 2 pi have 29 bits, so
 * their products with a float are exact. */
INLINE double turns(float angle) {
  const double x = __builtin_fabsf(angle);
  return fraction(fraction(x * 0x1.45f306dp-3) + fraction(x * 0x1.9391054p-32) +
                  fraction(x * 0x1.4fe13abp-61) + fraction(x * 0x1.d1f534dp-90) +
                  fraction(x * 0x1.b81b6c5p-119) + x * 0x1.5993c439041fep-150);
}

/* sin(2 pi t) for |t| <= 1/4, by a polynomial whose relative error is below 3e-11. */
INLINE double sine_within_quarter(double t) {
  const double t2 = t * t, t4 = t2 * t2;
  return t * ((6.283185307121729 - 41.341702128957316 * t2) +
              t4 * ((81.60522687744461 - 76.70429310486234 * t2) +
                    t4 * (42.00982388008306 - 14.393415467018658 * t2)));
}

INLINE double sine(float x) {
  const double t = turns(x), mirrored = __builtin_copysign(0.5, t) - t;
  return __builtin_copysignf(1, x) * sine_within_quarter(__builtin_fabs(t) > 0.25 ? mirrored : t);
}

INLINE double cosine(float x) { return sine_within_quarter(0.25 - __builtin_fabs(turns(x))); }

FOR_KERNELS float inline_sin(float x) { return (float)sine(x); }
FOR_KERNELS float inline_cos(float x) { return (float)cosine(x); }
FOR_KERNELS float inline_tan(float x) { return (float)(sine(x) / cosine(x)); }
