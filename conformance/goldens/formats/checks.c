/* Written by `assay golden --format c`. Link it with the compiled model. It exits with 0 if every output is right, with 1
 * if one is wrong, and with 77 if nothing could be judged. */
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#if defined(__FAST_MATH__) || __FINITE_MATH_ONLY__ || defined(__NO_SIGNED_ZEROS__)
#error "Compile this file without -ffast-math or -Ofast, under which a NaN would pass. The model may still use them."
#endif

#define ASSAY_MOST_SHOWN 10

static unsigned long assay_wrong;
static bool assay_quiet;

static inline bool assay_count_wrong(void) { return ++assay_wrong <= ASSAY_MOST_SHOWN && !assay_quiet; }

/* An infinite tolerance makes no demand. Otherwise NaN equals only NaN, and an infinity only itself. */
static inline bool assay_is_right(double got, double want, double tolerance) {
  if (isinf(tolerance) || got == want || (isnan(got) && isnan(want))) return true;
  return got - want <= tolerance && want - got <= tolerance;
}

static inline void assay_check_real(const char* name, unsigned long i, double got, double want, double tolerance) {
  if (!assay_is_right(got, want, tolerance) && assay_count_wrong())
    printf("%s[%lu] is %.17g, expected %.17g within %.3g\n", name, i, got, want, tolerance);
}

static inline void assay_check_zero(const char* name, unsigned long i, double got, double want) {
  if (got == 0 && want == 0 && !signbit(got) != !signbit(want) && assay_count_wrong())
    printf("%s[%lu] is %g, expected %g\n", name, i, got, want);
}

static inline void assay_check_signed(const char* name, unsigned long i, long long got, long long want,
                                      double tolerance) {
  const unsigned long long gap = got > want ? (unsigned long long)got - want : (unsigned long long)want - got;
  if ((double)gap > tolerance && assay_count_wrong()) printf("%s[%lu] is %lld, expected %lld\n", name, i, got, want);
}

static inline void assay_check_unsigned(const char* name, unsigned long i, unsigned long long got,
                                        unsigned long long want, double tolerance) {
  if ((double)(got > want ? got - want : want - got) > tolerance && assay_count_wrong())
    printf("%s[%lu] is %llu, expected %llu\n", name, i, got, want);
}

/* The errors together may not exceed what rounding typically gives, even if each is within its tolerance. */
static double assay_squares, assay_terms;

static inline void assay_add_error(double got, double centre, double spread, double cap) {
  const double ratio = (got > centre ? got - centre : centre - got) / spread;
  if (isinf(spread) || !isfinite(got)) return;
  assay_squares += ratio < cap ? ratio * ratio : cap * cap;
  ++assay_terms;
}

static inline void assay_check_mean_square(const char* name, double limit) {
  if (assay_wrong == 0 && assay_squares > limit * limit * assay_terms && assay_count_wrong())
    printf("%s: the RMS error of its elements exceeds what rounding explains\n", name);
  assay_squares = assay_terms = 0;
}

/* Each reading of what ONNX leaves open is a function that checks all outputs, and says whether it demands anything. */
static int assay_verdict(const char* name, bool (*const readings[])(void), int count) {
  bool fits = false;
  assay_quiet = true;
  for (int i = 0; i < count; ++i) {
    assay_wrong = 0;
    const bool demands = readings[i]();
    if (assay_wrong == 0 && demands) return printf("%s: every output is right\n", name), 0;
    fits = fits || assay_wrong == 0;
  }
  if (fits) return printf("%s: unjudged: no output element could be checked\n", name), 77;
  assay_quiet = false;
  assay_wrong = 0;
  readings[0]();
  printf("%s: wrong elements: %lu\n", name, assay_wrong);
  return 1;
}
