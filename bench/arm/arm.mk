# Instruction counts on aarch64. Included by the Makefile, after tests/checks.mk.

.PHONY: bench-arm
bench-arm: build build/arm/bench/arm/decode build/arm/counter.so ## Count the JPEG decoders' aarch64 instructions under qemu, on PHOTOS=folder
	@$(BIN)/python -m bench.arm.instructions $(call quote-path,$(PHOTOS)) $(ARGS)

build/arm/bench/arm/decode: %: %.o $(CORE_SOURCES:%.c=build/arm/%.o)
	@$(ARM_CC) -pthread -o $@ $^ $(ARM_LIBRARY_FLAGS)

build/arm/counter.so: bench/arm/counter.c | system-packages
	@mkdir -p $(@D)
	@$(CC) -O2 -Wall -Wextra -Wshadow -Werror -shared -fPIC -o $@ $<
