# Checks that need builds of their own. Included by the Makefile.

FUZZ_SECONDS ?= 600
FUZZ_TARGETS := $(basename $(notdir $(wildcard tests/fuzz/*.c)))
CORE_SOURCES := $(filter csrc/%.c,$(C_FILES))
HEADERS := $(filter %.h,$(C_FILES))
LIBRARY_FLAGS = $(shell pkg-config --cflags --libs $(LIBRARIES)) -lm

# Each variant of the core is compiled once, into build/VARIANT, for all the checks that use it.
# The flags that decide what code is generated are setup.py's.
CORE_FLAGS := -std=c11 -D_GNU_SOURCE -ffp-contract=off -pthread -fPIC -Icsrc
WARNINGS := -Wall -Wextra -Wshadow -Werror
SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all
VARIANTS := host asan tsan
COMPILE_host = $(CC) -O3 $(WARNINGS)
COMPILE_asan = clang -O2 -gline-tables-only $(SANITIZE) -fsanitize=fuzzer-no-link
COMPILE_tsan = $(CC) -O2 -g -fsanitize=thread

define variant-rules
build/$1/%.o: %.c $$(HEADERS) tests/checks.mk | system-packages $(if $(filter asan,$1),clang)
	@mkdir -p $$(@D)
	@$$(COMPILE_$1) $$(CORE_FLAGS) $$(shell pkg-config --cflags $$(LIBRARIES)) -c $$< -o $$@

# Cython's output is large, and no check needs it to be fast. It adds 0 to null pointers.
build/$1/_native.o: $$(EXTENSION) tests/checks.mk | $(if $(filter asan,$1),clang)
	@mkdir -p $$(@D)
	@$$(filter-out -fsanitize=fuzzer-no-link,$$(COMPILE_$1)) -O0 -w $$(CORE_FLAGS) \
		-fno-sanitize=pointer-overflow -I$$(PYTHON_HEADERS) \
		$$(shell pkg-config --cflags $$(LIBRARIES)) -c build/pyx/_native.c -o $$@

OBJECTS_$1 := $$(CORE_SOURCES:%.c=build/$1/%.o)
endef
PYTHON_HEADERS = $(shell $(BIN)/python -c 'import sysconfig; print(sysconfig.get_path("include"))')
$(foreach variant,$(VARIANTS),$(eval $(call variant-rules,$(variant))))

# Usage: $(call link-package,VARIANT,FLAGS). Leaves the package in build/VARIANT/lib.
# Files come and go in __pycache__ while other tests run, which would fail the copy.
link-package = rm -rf build/$1/lib && mkdir build/$1/lib && \
	tar -c -C python --exclude __pycache__ --exclude '*.so' recfeed | tar -x -C build/$1/lib && \
	$(COMPILE_$1) -shared -pthread $2 $(filter %.o,$^) \
	-o build/$1/lib/recfeed/_native.so $(LIBRARY_FLAGS)

# Usage: $(call apt-install,PACKAGES). Two checks may ask at once, and apt serves one at a time.
apt-install = sudo=$$([ $$(id -u) = 0 ] || echo sudo); flock tests/checks.mk $$sudo sh -c \
	'apt-get update -qq; DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $1'

.PHONY: core-objects test-asan test-asan-inputs test-tsan test-allocations fuzz test-fuzzers clang

# Sanitizers take memory of their own, and do not survive a fork with threads.
SANITIZED_TESTS = $(BIN)/python -m pytest -m 'not process' --capture=sys $(ARGS)
ASAN_RUNTIME = $$(clang -print-file-name=libclang_rt.asan-$$(uname -m).so)
WRAPPED := malloc calloc free mmap munmap pthread_create

# Compiled in full, because some warnings come only from the optimiser.
core-objects: $(OBJECTS_host)

test-asan: ## Run the tests under AddressSanitizer and UBSan
test-asan-inputs: ## The same, for the tests of images and of damage only
test-asan-inputs: override ARGS += tests/images tests/datasets/test_*damage*.py tests/datasets/test_compression.py
test-asan test-asan-inputs: $(OBJECTS_asan) build/asan/_native.o
	@$(call link-package,asan)
	LD_PRELOAD=$(ASAN_RUNTIME) ASAN_OPTIONS=detect_leaks=0:malloc_context_size=4 \
		PYTHONMALLOC=malloc PYTHONPATH=$(abspath build/asan/lib) $(SANITIZED_TESTS)

test-tsan: $(OBJECTS_tsan) build/tsan/_native.o ## Run the tests that use threads under ThreadSanitizer
	@$(call link-package,tsan)
	PYTHONPATH=$(abspath build/tsan/lib) TSAN_OPTIONS=halt_on_error=1 OPENBLAS_NUM_THREADS=1 \
		setarch -R env LD_PRELOAD=$$($(CC) -print-file-name=libtsan.so) $(SANITIZED_TESTS) \
		-k 'loader or policies or compression or memory or life_cycle or threads or seek_points or changing_files'

test-allocations: $(OBJECTS_host) build/host/_native.o build/host/tests/support/failing_allocator.o ## Run jobs in a build where the nth allocation fails, for every n
	@$(call link-package,host,$(WRAPPED:%=-Wl,--wrap=%))
	PYTHONPATH=build/host/lib $(BIN)/python -m pytest tests/loading/test_allocation_failure.py

fuzz: $(FUZZ_TARGETS:%=fuzz-%) ## Fuzz each parser for FUZZ_SECONDS

test-fuzzers: $(FUZZ_TARGETS:%=test-fuzzer-%) ## Run each fuzzer briefly, from a fixed seed

# Usage: $(call run-fuzzer,CORPUS,OPTIONS). A target's seeds come from NAME_seeds.py if there is one.
run-fuzzer = PYTHONPATH=tests/support $(BIN)/python \
	$(or $(wildcard tests/fuzz/$*_seeds.py),tests/fuzz/seeds.py $*) $1 && \
	$< -timeout=10 -artifact_prefix=$<- $2 $1

fuzz-%: build/fuzz/% build
	$(call run-fuzzer,$<-corpus,-max_total_time=$(FUZZ_SECONDS) -entropic_scale_per_exec_time=1 \
		-print_final_stats=1)

test-fuzzer-%: build/fuzz/% build
	@rm -rf $<-seeds
	@$(call run-fuzzer,$<-seeds,-seed=1 -max_total_time=5) >$<.log 2>&1 || { tail -n 80 $<.log; exit 1; }
	@echo "$*: $$(tail -n 1 $<.log)"

$(FUZZ_TARGETS:%=build/fuzz/%): build/fuzz/%: build/asan/tests/fuzz/%.o $(OBJECTS_asan)
	@mkdir -p $(@D)
	@clang $(SANITIZE) -fsanitize=fuzzer -o $@ $^ $(LIBRARY_FLAGS)

clang:
	@test -f "$(ASAN_RUNTIME)" 2>/dev/null || { $(call apt-install,clang libclang-rt-dev); }

# The C tests need no Python, so they can be cross-compiled.
C_TESTS := $(basename $(wildcard tests/c/*.c))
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

$(C_TESTS:%=build/host/%): %: %.o $(OBJECTS_host)
	@$(CC) -pthread -o $@ $^ $(LIBRARY_FLAGS)

$(C_TESTS:%=build/arm/%): %: %.o $(CORE_SOURCES:%.c=build/arm/%.o)
	@$(ARM_CC) -pthread -o $@ $^ $(ARM_LIBRARY_FLAGS)

build/arm/%.o: %.c $(HEADERS) tests/checks.mk $(ARM_SYSROOT)/.ready
	@mkdir -p $(@D)
	@$(ARM_CC) -O3 $(WARNINGS) $(CORE_FLAGS) -isystem $(ARM_SYSROOT)/usr/include \
		-isystem $(ARM_SYSROOT)/usr/include/aarch64-linux-gnu -c $< -o $@

$(ARM_SYSROOT)/.ready: .ci/arm64-sysroot tests/checks.mk | arm-tools
	sh $< $(@D) libisal-dev libisal2 libjpeg62-turbo-dev libpng-dev libwebp-dev zlib1g-dev
	@touch $@

arm-tools:
	@{ $(ARM_CC) -E -include stdio.h -x c /dev/null && command -v qemu-aarch64; } >/dev/null 2>&1 || { \
		$(call apt-install,gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user); }

# Usage: $(call peer-test,PEER,FILES)
peer-test = NO_GCE_CHECK=true AWS_EC2_METADATA_DISABLED=true RAY_USAGE_STATS_ENABLED=0 \
	PYTHONPATH=$(abspath python) build/peers/$1/bin/python -m pytest $2 $(ARGS)

.PHONY: test-interop
test-interop: build $(addprefix peer-,tensorflow mxnet torch dali) ## Compare with the real packages
	$(call peer-test,tensorflow,tests/interop/test_tensorflow.py tests/interop/test_tfds.py)
	$(call peer-test,mxnet,tests/interop/test_mxnet_*.py)
	$(call peer-test,torch,tests/interop/test_torch_*.py)
	$(call peer-test,dali,tests/interop/test_dali.py)

# Only torch is installed, so the tests that compare with other packages skip.
.PHONY: test-torch
test-torch: build build/peers/torch-cpu/.ready ## Test recfeed.torch and the guides with torch alone
	$(call peer-test,torch-cpu,$(filter-out %_frameworks.py,$(wildcard tests/interop/test_training_*.py)))

# pip's settings decide which build of torch this is. The CPU build is enough, and far smaller.
build/peers/torch-cpu/.ready: | system-packages
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check --no-compile torch==2.13.0 \
		aiohttp fsspec $(PEER_BASICS)
	@touch $@

.PHONY: test-pretrained
test-pretrained: build peer-torch ## Compare a pretrained model's predictions; downloads its weights
	HF_HUB_DISABLE_TELEMETRY=1 $(call peer-test,torch,-s tests/interop/test_pretrained.py)

.PHONY: test-wheel
test-wheel: wheel ## Install the wheel, compiling nothing, and run the manual's examples on it
	$(PYTHON) -m venv --clear build/wheel/venv
	build/wheel/venv/bin/pip install --quiet --disable-pip-version-check --only-binary :all: \
		"$$(echo dist/*.whl)[test]"
	build/wheel/venv/bin/python -m pytest tests/test_manual.py tests/test_public_api.py \
		tests/test_released.py tests/datasets/test_compression.py $(ARGS)

.PHONY: test-jobs
test-jobs: build peer-torch peer-cluster ## Run torchrun, Ray, S3 and HTTP jobs on loopback
	$(call peer-test,torch,tests/interop/test_training_*.py)
	$(call peer-test,cluster,tests/interop/test_cluster_*.py)
