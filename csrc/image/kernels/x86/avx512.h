/* What the AVX-512 kernels share. They exist only for the few loops where the width pays. */
#pragma once

#include <immintrin.h>
#include <stdint.h>

#define AVX512 __attribute__((target("avx512f,avx512bw,avx512vl,avx512vbmi,avx512vnni")))
#define AVX512_INLINE AVX512 __attribute__((always_inline)) inline
#define UNROLLED _Pragma("GCC unroll 8")

enum { VECTOR_BYTES = 64 };

/* A vector whose byte i is BYTE(i). */
#define BYTES_4(BYTE, i) BYTE((i)), BYTE((i + 1)), BYTE((i + 2)), BYTE((i + 3))
#define BYTES_16(BYTE, i)                                                                          \
    BYTES_4(BYTE, i), BYTES_4(BYTE, i + 4), BYTES_4(BYTE, i + 8), BYTES_4(BYTE, i + 12)
#define EACH_BYTE(BYTE)                                                                            \
    ((__m512i)(__v64qi){BYTES_16(BYTE, 0), BYTES_16(BYTE, 16), BYTES_16(BYTE, 32),                 \
                        BYTES_16(BYTE, 48)})

/* The bytes that `order` names for the low half of each 16-bit value, whose high half is zero. */
static AVX512_INLINE __m512i pick_widened(__m512i order, __m512i bytes) {
    return _mm512_maskz_permutexvar_epi8(0x5555555555555555, order, bytes);
}
