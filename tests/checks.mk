# Checks that need builds of their own. Included by the Makefile.

FUZZ_SECONDS ?= 600
FUZZ_TARGETS := $(basename $(notdir $(wildcard tests/fuzz/*.c)))
CORE_SOURCES := $(filter csrc/%.c,$(C_FILES))
LIBRARY_FLAGS = $(shell pkg-config --cflags --libs $(LIBRARIES)) -lm
SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all
WRAPPED := malloc calloc free mmap munmap pthread_create

.PHONY: test-asan test-tsan test-allocations fuzz

# Usage: $(call build-variant,NAME,CFLAGS,LDFLAGS). Leaves the package in build/NAME/lib.
build-variant = CFLAGS='-O1 -g $2' LDFLAGS='$3' \
	$(BIN)/python setup.py -q build --build-base build/$1 --build-lib build/$1/lib
# Sanitizers take memory of their own, and do not survive a fork with threads.
SANITIZED_TESTS = $(BIN)/python -m pytest -m 'not process' --capture=sys $(ARGS)

test-asan: build ## Run the tests under AddressSanitizer and UBSan
	$(call build-variant,asan,$(SANITIZE),$(SANITIZE))
	LD_PRELOAD=$$($(CC) -print-file-name=libasan.so) ASAN_OPTIONS=detect_leaks=0 \
		PYTHONMALLOC=malloc PYTHONPATH=build/asan/lib $(SANITIZED_TESTS)

test-tsan: build ## Run the tests that use threads under ThreadSanitizer
	$(call build-variant,tsan,-fsanitize=thread,-fsanitize=thread)
	PYTHONPATH=build/tsan/lib TSAN_OPTIONS=halt_on_error=1 OPENBLAS_NUM_THREADS=1 setarch -R \
		env LD_PRELOAD=$$($(CC) -print-file-name=libtsan.so) $(SANITIZED_TESTS) \
		-k 'loader or policies or compression or memory or life_cycle or threads or seek_points or changing_files'

test-allocations: build ## Run jobs in a build where the nth allocation fails, for every n
	@mkdir -p build/allocations
	$(CC) -fPIC -c tests/support/failing_allocator.c -o build/allocations/failing.o
	$(call build-variant,allocations,,build/allocations/failing.o $(WRAPPED:%=-Wl,--wrap=%))
	PYTHONPATH=build/allocations/lib $(BIN)/python -m pytest tests/loading/test_allocation_failure.py

fuzz: $(FUZZ_TARGETS:%=fuzz-%) ## Fuzz each parser for FUZZ_SECONDS; needs clang and its runtime

# A target's seeds come from NAME_seeds.py if there is one.
fuzz-%: build/fuzz/% build
	PYTHONPATH=tests/support $(BIN)/python \
		$(or $(wildcard tests/fuzz/$*_seeds.py),tests/fuzz/seeds.py $*) $<-corpus
	$< -max_total_time=$(FUZZ_SECONDS) -timeout=10 -entropic_scale_per_exec_time=1 \
		-artifact_prefix=$<- -print_final_stats=1 $<-corpus

FUZZ_FLAGS := -std=c11 -D_GNU_SOURCE -O2 -g -Icsrc $(SANITIZE)

$(FUZZ_TARGETS:%=build/fuzz/%): build/fuzz/%: build/fuzz/objects/tests/fuzz/%.o \
		$(CORE_SOURCES:%.c=build/fuzz/objects/%.o)
	@clang $(FUZZ_FLAGS) -fsanitize=fuzzer -o $@ $^ $(LIBRARY_FLAGS)

build/fuzz/objects/%.o: %.c $(filter %.h,$(C_FILES)) tests/checks.mk | system-packages
	@mkdir -p $(@D)
	@clang $(FUZZ_FLAGS) -fsanitize=fuzzer-no-link $(shell pkg-config --cflags $(LIBRARIES)) -c $< -o $@

# The C tests need no Python, so they can be cross-compiled. The flags that decide what code is
# generated are setup.py's.
C_TESTS := $(basename $(wildcard tests/c/*.c))
C_TEST_FLAGS := -std=c11 -D_GNU_SOURCE -O3 -ffp-contract=off -pthread -Icsrc \
	-Wall -Wextra -Wshadow -Werror
ARM_CC := aarch64-linux-gnu-gcc
ARM_SYSROOT := build/arm/sysroot
ARM_LIBRARIES := $(abspath $(ARM_SYSROOT))/usr/lib/aarch64-linux-gnu
# Debian has ISA-L only as a shared library, so qemu needs the cross compiler's loader.
ARM_LIBRARY_FLAGS := -L$(ARM_LIBRARIES) -Wl,-rpath,$(ARM_LIBRARIES) \
	-Wl,-Bstatic -ljpeg -lpng16 -lwebp -lz -Wl,-Bdynamic -lisal -lm

.PHONY: test-c test-arm arm-tools

# Usage: $(call run-c-tests,FOLDER,EMULATOR)
run-c-tests = cd $1 && for test in $(C_TESTS); do $2 $$test || exit; done && \
	RECFEED_SIMD=0 $2 tests/c/cpu

test-c: $(C_TESTS:%=build/host/%) ## Run the C tests: kernels against their twins, and a pipeline
	@$(call run-c-tests,build/host)

# The Cortex-A57 of the first Jetsons has nothing newer than Armv8.0 and its CRC extension.
test-arm: $(C_TESTS:%=build/arm/%) ## Cross-compile for aarch64 and run the C tests under qemu
	@$(call run-c-tests,build/arm,qemu-aarch64 -cpu cortex-a57 -L /usr/aarch64-linux-gnu)

$(C_TESTS:%=build/host/%): %: %.o $(CORE_SOURCES:%.c=build/host/%.o)
	@$(CC) -pthread -o $@ $^ $(LIBRARY_FLAGS)

$(C_TESTS:%=build/arm/%): %: %.o $(CORE_SOURCES:%.c=build/arm/%.o)
	@$(ARM_CC) -pthread -o $@ $^ $(ARM_LIBRARY_FLAGS)

build/host/%.o: %.c $(filter %.h,$(C_FILES)) tests/checks.mk | system-packages
	@mkdir -p $(@D)
	@$(CC) $(C_TEST_FLAGS) $(shell pkg-config --cflags $(LIBRARIES)) -c $< -o $@

build/arm/%.o: %.c $(filter %.h,$(C_FILES)) tests/checks.mk $(ARM_SYSROOT)/.ready
	@mkdir -p $(@D)
	@$(ARM_CC) $(C_TEST_FLAGS) -isystem $(ARM_SYSROOT)/usr/include \
		-isystem $(ARM_SYSROOT)/usr/include/aarch64-linux-gnu -c $< -o $@

$(ARM_SYSROOT)/.ready: .ci/arm64-sysroot tests/checks.mk | arm-tools
	sh $< $(@D) libisal-dev libisal2 libjpeg62-turbo-dev libpng-dev libwebp-dev zlib1g-dev
	@touch $@

arm-tools:
	@{ $(ARM_CC) -E -include stdio.h -x c /dev/null && command -v qemu-aarch64; } >/dev/null 2>&1 || { \
		sudo=$$([ $$(id -u) = 0 ] || echo sudo); $$sudo apt-get update -qq; \
		$$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends \
			gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user; }

# Usage: $(call peer-test,PEER,FILES)
peer-test = NO_GCE_CHECK=true AWS_EC2_METADATA_DISABLED=true RAY_USAGE_STATS_ENABLED=0 \
	PYTHONPATH=$(abspath python) build/peers/$1/bin/python -m pytest $2 $(ARGS)

.PHONY: test-interop
test-interop: build $(addprefix peer-,tensorflow mxnet torch dali) ## Compare with the real packages
	$(call peer-test,tensorflow,tests/interop/test_tensorflow.py tests/interop/test_tfds.py)
	$(call peer-test,mxnet,tests/interop/test_mxnet_*.py)
	$(call peer-test,torch,tests/interop/test_torch_*.py)
	$(call peer-test,dali,tests/interop/test_dali.py)

.PHONY: test-pretrained
test-pretrained: build peer-torch ## Compare a pretrained model's predictions; downloads its weights
	HF_HUB_DISABLE_TELEMETRY=1 $(call peer-test,torch,-s tests/interop/test_pretrained.py)

.PHONY: test-wheel
test-wheel: wheel ## Install the wheel, compiling nothing, and run the manual's examples on it
	$(PYTHON) -m venv --clear build/wheel/venv
	build/wheel/venv/bin/pip install --quiet --disable-pip-version-check --only-binary :all: \
		"$$(echo dist/*.whl)[test]"
	build/wheel/venv/bin/python -m pytest tests/test_manual.py tests/test_public_api.py $(ARGS)

.PHONY: test-jobs
test-jobs: build peer-torch peer-cluster ## Run torchrun, Ray, S3 and HTTP jobs on loopback
	$(call peer-test,torch,tests/interop/test_training_*.py)
	$(call peer-test,cluster,tests/interop/test_cluster_*.py)
