# The wheels, and the checks that run them on old and foreign systems. Included by the Makefile.

# The wheel's libraries, and the glibc that it is linked with, from conda-forge.
WHEEL_GLIBC := 2.17
WHEEL_LIBRARIES := libjpeg-turbo=3.2.0 libpng=1.6.59 libwebp-base=1.6.0 libzlib=1.3.2 zlib=1.3.2
# ISA-L 2.32 no longer says at which bit a deflate block ends, so zlib reads each again.
WHEEL_LIBRARIES_x86_64 := sysroot_linux-64=$(WHEEL_GLIBC) kernel-headers_linux-64=3.10.0 isa-l=2.31.1
WHEEL_LIBRARIES_aarch64 := sysroot_linux-aarch64=$(WHEEL_GLIBC) kernel-headers_linux-aarch64=4.18.0
# Debian 13 has ISA-L 2.31.1. Debian 12's has text relocations on aarch64, which SELinux can forbid.
WHEEL_ISAL_RELEASE := trixie
WHEEL_TOOLS := auditwheel==6.8.2 build==1.6.1 Cython==3.3.2 patchelf==0.19.3.0 setuptools==84.2.1 \
	wheel==0.48.0
OLDEST_PYTHON := python=3.11.15
# The limited API is compiled against the oldest Python's headers. Free-threaded Python has no such API.
WHEEL_PYTHON := $(if $(FREE_THREADED),python=$(FREE_THREADED).*=*t,$(OLDEST_PYTHON))
OLDEST_DEBIAN ?= bullseye

WHEELS := build/wheels$(if $(FREE_THREADED),-$(FREE_THREADED)t)
CONDA_PLATFORM_x86_64 := linux-64
CONDA_PLATFORM_aarch64 := linux-aarch64
# Usage: $(call conda-create,FOLDER,MACHINE) PACKAGE...
conda-create = rm -rf $1 && micromamba create --quiet --yes --prefix $(abspath $1) \
	--platform $(CONDA_PLATFORM_$2) --override-channels --channel conda-forge
# Usage: $(call glibc-of,MACHINE)
glibc-of = $(abspath $(WHEELS))/$1/libraries/$1-conda-linux-gnu/sysroot

.PHONY: wheel wheel-arm test-wheel-old test-wheel-arm wheel-programs

wheel: $(WHEELS)/tools/.ready $(WHEELS)/x86_64/libraries/.ready ## Build the x86-64 wheel into dist/; needs micromamba
	CC='$(CC)' sh .ci/build-wheel $(WHEELS) x86_64 $(WHEEL_GLIBC) dist

wheel-arm: $(WHEELS)/tools/.ready $(WHEELS)/aarch64/libraries/.ready arm-tools ## Cross-build the aarch64 wheel into dist/aarch64/
	CC='$(ARM_CC)' sh .ci/build-wheel $(WHEELS) aarch64 $(WHEEL_GLIBC) dist/aarch64

wheel-programs:
	@[ "$$(uname -sm)" = 'Linux x86_64' ] || { echo 'Wheels are built on x86-64 Linux.' >&2; exit 1; }
	@for program in micromamba pkg-config $(firstword $(CC)); do command -v $$program >/dev/null || { \
		echo "Building a wheel needs $$program on PATH. Install it: see docs/installing.md." >&2; \
		exit 1; }; done

$(WHEELS)/tools/.ready: .ci/wheels.mk | wheel-programs
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check --no-compile $(WHEEL_TOOLS)
	@touch $@

$(WHEELS)/%/libraries/.ready: .ci/wheels.mk .ci/wheel-libraries | wheel-programs
	$(call conda-create,$(@D),$*) --no-deps '$(WHEEL_PYTHON)' $(WHEEL_LIBRARIES) $(WHEEL_LIBRARIES_$*)
	$(if $(filter aarch64,$*),DEBIAN_RELEASE=$(WHEEL_ISAL_RELEASE) \
		sh .ci/arm64-sysroot $(@D)/debian libisal-dev libisal2)
	sh .ci/wheel-libraries $(@D)
	@touch $@

# A user's machine: a Python, the wheels that pip would fetch, and of the checkout only the checks.
# Usage: $(call furnish,ROOT,MACHINE,WHEEL)
define furnish
	$(call conda-create,$1/opt/python,$2) $(OLDEST_PYTHON) libstdcxx pip
	rm -rf $1/opt/checks && mkdir -p $1/opt/checks
	cp -r README.md docs examples pyproject.toml tests $1/opt/checks
	$(WHEELS)/tools/bin/pip download --quiet --disable-pip-version-check --only-binary :all: \
		--python-version 3.11 --platform manylinux2014_$2 \
		--dest $1/opt/checks/wheels $3 fsspec pytest pytest-timeout
endef

# Usage: $(call try-wheel,LAUNCHER,ROOT), where ROOT is as the launched program sees it.
define try-wheel
	$1 $2/opt/python/bin/python -m pip install --quiet --no-index --no-compile --force-reinstall \
		--root-user-action ignore --no-warn-script-location --find-links $2/opt/checks/wheels \
		recfeed fsspec pytest pytest-timeout
	$1 $2/opt/python/bin/python $2/opt/python/bin/recfeed --version
	$1 $2/opt/python/bin/python -m pytest -q --timeout 0 $(addprefix $2/opt/checks/tests/, \
		wheels test_released.py 'test_manual.py::test_the_examples_run[README.md]')
endef

DEBIAN_ROOT := $(abspath build/debian/$(OLDEST_DEBIAN))
X86_ROOT := $(abspath $(WHEELS))/x86_64/root
ARM_ROOT := $(abspath $(WHEELS))/aarch64/root
# Usage: $(call inside,ROOT) COMMAND
inside = env -i LANG=C.UTF-8 PATH=/usr/bin:/bin unshare --fork --pid --mount-proc --root $1
ON_ARM := qemu-aarch64 -cpu cortex-a57 -L $(call glibc-of,aarch64)

test-wheel-old: wheel $(DEBIAN_ROOT)/.ready ## Run the wheel in a bare old Debian, and on the oldest glibc; needs root
	$(WHEELS)/tools/bin/auditwheel show dist/*.whl
	$(call furnish,$(DEBIAN_ROOT),x86_64,dist/*.whl)
	$(call inside,$(DEBIAN_ROOT)) sh -c '! command -v cc && ! find /usr /opt | grep -E "/lib(isal|jpeg|png|webp)"'
	$(call try-wheel,$(call inside,$(DEBIAN_ROOT)),)
	$(call furnish,$(X86_ROOT),x86_64,dist/*.whl)
	mkdir -p $(X86_ROOT)/proc $(X86_ROOT)/tmp
	cp -au $(call glibc-of,x86_64)/lib64 $(DEBIAN_ROOT)/dev $(X86_ROOT)
	$(call try-wheel,$(call inside,$(X86_ROOT)),)

$(DEBIAN_ROOT)/.ready:
	rm -rf $(@D) && mkdir -p $(@D)
	debootstrap --variant=minbase $(OLDEST_DEBIAN) $(@D) >$(@D).log
	@touch $@

test-wheel-arm: wheel wheel-arm ## Run the aarch64 wheel under qemu, and compare its batches with x86-64's
	$(call furnish,$(ARM_ROOT),aarch64,dist/aarch64/*.whl)
	$(call try-wheel,$(ON_ARM),$(ARM_ROOT))
	$(call furnish,$(X86_ROOT),x86_64,dist/*.whl)
	$(call try-wheel,,$(X86_ROOT))
	rm -rf $(WHEELS)/data
	$(X86_ROOT)/opt/python/bin/python tests/wheels/batches.py write $(WHEELS)/data
	$(X86_ROOT)/opt/python/bin/python tests/wheels/batches.py digest $(WHEELS)/data >$(WHEELS)/x86_64/batches
	$(ON_ARM) $(ARM_ROOT)/opt/python/bin/python tests/wheels/batches.py digest $(WHEELS)/data >$(WHEELS)/aarch64/batches
	diff $(WHEELS)/x86_64/batches $(WHEELS)/aarch64/batches
	@echo "Both wheels gave the same $$(wc -l <$(WHEELS)/aarch64/batches) batches."
