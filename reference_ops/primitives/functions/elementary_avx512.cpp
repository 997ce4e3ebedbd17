#ifdef __x86_64__
#define ASSAY_VECTORS avx512
#define ASSAY_SLEEF(name, accuracy) Sleef_finz_##name##d8_##accuracy##avx512f
#define ASSAY_LOAD _mm512_loadu_pd
#define ASSAY_STORE _mm512_storeu_pd
#include "reference_ops/primitives/functions/elementary_vectors-inl.h"
#endif
