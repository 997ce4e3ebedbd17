/* Written by `assay golden --format c`. Link it with the compiled model: it exits with 0 if every output is right. */
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#define ASSAY_MOST_SHOWN 10

static unsigned long assay_wrong;

/* An infinite tolerance makes no demand. Otherwise NaN equals only NaN, and an infinity only itself. */
static inline bool assay_is_right(double got, double want, double tolerance) {
  if (isinf(tolerance) || got == want || (isnan(got) && isnan(want))) return true;
  return got - want <= tolerance && want - got <= tolerance;
}

static inline void assay_check_real(const char* name, unsigned long i, double got, double want, double tolerance) {
  if (!assay_is_right(got, want, tolerance) && ++assay_wrong <= ASSAY_MOST_SHOWN)
    printf("%s[%lu] is %.17g, expected %.17g within %.3g\n", name, i, got, want, tolerance);
}

static inline void assay_check_signed(const char* name, unsigned long i, long long got, long long want,
                                      double tolerance) {
  const unsigned long long gap = got > want ? (unsigned long long)got - want : (unsigned long long)want - got;
  if ((double)gap > tolerance && ++assay_wrong <= ASSAY_MOST_SHOWN)
    printf("%s[%lu] is %lld, expected %lld\n", name, i, got, want);
}

static inline void assay_check_unsigned(const char* name, unsigned long i, unsigned long long got,
                                        unsigned long long want, double tolerance) {
  if ((double)(got > want ? got - want : want - got) > tolerance && ++assay_wrong <= ASSAY_MOST_SHOWN)
    printf("%s[%lu] is %llu, expected %llu\n", name, i, got, want);
}

static int assay_verdict(const char* name) {
  if (assay_wrong == 0) printf("%s: every output is right\n", name);
  if (assay_wrong != 0) printf("%s: wrong elements: %lu\n", name, assay_wrong);
  return assay_wrong != 0;
}
