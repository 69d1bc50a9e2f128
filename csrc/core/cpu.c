#include "core/cpu.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__) && defined(__linux__)
#include <asm/hwcap.h>
#include <sys/auxv.h>
#endif

static unsigned present;
atomic_uint rf_cpu_allowed;

#if defined(__x86_64__)
/* Before Zen 3, AMD's pdep is microcode that takes several cycles for each bit of the mask. */
static bool has_fast_pdep(void) {
    enum { ZEN_3_FAMILY = 0x19 };
    unsigned signature = 0, unused;
    __get_cpuid(1, &signature, &unused, &unused, &unused);
    unsigned family = (signature >> 8 & 0xF) + (signature >> 20 & 0xFF);
    return __builtin_cpu_is("intel") || (__builtin_cpu_is("amd") && family >= ZEN_3_FAMILY);
}
#endif

/* Runs when the library is loaded, so before any thread of ours. */
__attribute__((constructor)) static void detect(void) {
#if defined(__x86_64__)
    __builtin_cpu_init();
    if (__builtin_cpu_supports("sse4.2"))
        present |= RF_CPU_CRC32;
    unsigned unused, features = 0; /* Older compilers have no name for F16C. */
    __get_cpuid(1, &unused, &unused, &features, &unused);
    if ((features & bit_F16C) && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
        __builtin_cpu_supports("bmi2"))
        present |= RF_CPU_AVX2 | (has_fast_pdep() ? RF_CPU_FAST_PDEP : 0);
    if ((present & RF_CPU_AVX2) && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vbmi") &&
        __builtin_cpu_supports("avx512vnni"))
        present |= RF_CPU_AVX512;
#elif defined(__aarch64__)
    present |= RF_CPU_NEON; /* The ABI requires it. */
#if defined(__linux__)
    if (getauxval(AT_HWCAP) & HWCAP_CRC32)
        present |= RF_CPU_CRC32;
#endif
#endif
    const char *simd = getenv("RECFEED_SIMD");
    if (simd && strcmp(simd, "0") == 0)
        present = 0;
    rf_cpu_allow(~0u);
}

void rf_cpu_allow(unsigned mask) {
    atomic_store(&rf_cpu_allowed, present & mask);
}
