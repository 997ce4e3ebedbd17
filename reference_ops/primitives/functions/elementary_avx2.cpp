#ifdef __x86_64__
#define ASSAY_VECTORS avx2
#define ASSAY_SLEEF(name, accuracy) Sleef_finz_##name##d4_##accuracy##avx2
#define ASSAY_LOAD _mm256_loadu_pd
#define ASSAY_STORE _mm256_storeu_pd
#include "reference_ops/primitives/functions/elementary_vectors-inl.h"
#endif
