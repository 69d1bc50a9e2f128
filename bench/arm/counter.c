/* A qemu plugin. At each getppid() of the guest, prints the instructions run since the last one.
 * Debian 12 has no qemu-plugin.h, so what is used of version 1 is declared here. */
#include <inttypes.h>
#include <stdio.h>

enum { AARCH64_GETPPID = 173, READS_NO_REGISTERS = 0 };

typedef uint64_t plugin_id;
struct block;

void qemu_plugin_register_vcpu_tb_trans_cb(plugin_id, void (*)(plugin_id, struct block *));
void qemu_plugin_register_vcpu_tb_exec_cb(struct block *, void (*)(unsigned, void *), int, void *);
void qemu_plugin_register_vcpu_syscall_ret_cb(plugin_id,
                                              void (*)(plugin_id, unsigned, int64_t, int64_t));
size_t qemu_plugin_tb_n_insns(const struct block *);

const int qemu_plugin_version = 1;

static uint64_t count; /* The guest has one thread. */

static void on_run(unsigned cpu, void *instructions) {
    (void)cpu;
    count += (uintptr_t)instructions;
}

static void on_translation(plugin_id id, struct block *block) {
    (void)id;
    qemu_plugin_register_vcpu_tb_exec_cb(block, on_run, READS_NO_REGISTERS,
                                         (void *)qemu_plugin_tb_n_insns(block));
}

static void on_system_call(plugin_id id, unsigned cpu, int64_t number, int64_t result) {
    (void)id, (void)cpu, (void)result;
    if (number != AARCH64_GETPPID)
        return;
    printf("%" PRIu64 "\n", count);
    fflush(stdout);
    count = 0;
}

int qemu_plugin_install(plugin_id id, const void *info, int argc, char **argv) {
    (void)info, (void)argc, (void)argv;
    qemu_plugin_register_vcpu_tb_trans_cb(id, on_translation);
    qemu_plugin_register_vcpu_syscall_ret_cb(id, on_system_call);
    return 0;
}
