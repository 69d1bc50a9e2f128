/* RECFEED_SIMD=0 switches every vector kernel off, for good. */
#include "core/cpu.h"
#include "../fuzz/require.h"
#include "image/kernels/kernels.h"

int main(void) {
    const char *simd = getenv("RECFEED_SIMD");
    rf_cpu_allow(~0u);
    if (simd && strcmp(simd, "0") == 0) {
        REQUIRE(!rf_cpu_has(RF_CPU_CRC32) && !rf_cpu_has(RF_CPU_FAST_PDEP));
        REQUIRE(rf_best_kernels() == &rf_kernels_plain);
    } else {
#if defined(__aarch64__)
        REQUIRE(rf_best_kernels() == &rf_kernels_neon);
#endif
    }
    puts("cpu: ok");
}
