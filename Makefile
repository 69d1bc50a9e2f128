PYTHON ?= python3
PHOTOS ?= ../shared/photos

# The version of a free-threaded PYTHON, such as 3.14. Empty for any other, and for a missing one.
FREE_THREADED := $(shell $(PYTHON) -c 'import sysconfig as s; \
	print(s.get_python_version() if s.get_config_var("Py_GIL_DISABLED") else "")' 2>/dev/null)
ifeq ($(FREE_THREADED),)
VENV := .venv
EXTENSION := python/recfeed/_native.abi3.so
else
VENV := build/venv-$(FREE_THREADED)t
EXTENSION := python/recfeed/_native$(shell $(PYTHON) -c \
	'import sysconfig; print(sysconfig.get_config_var("EXT_SUFFIX"))')
endif
BIN := $(VENV)/bin
ENVIRONMENT := $(VENV)/.ready
LIBRARIES := libisal libjpeg libpng libwebp zlib

# Folders are listed too: their times change when a file is removed.
NATIVE_SOURCES := $(shell find csrc pyx)
C_FILES := $(shell find csrc tests -name '*.[ch]')
CYTHON_FILES := $(filter %.pyx %.pxi %.pxd,$(NATIVE_SOURCES))

# The shell expands no tilde in a quoted path, nor after the = of a make argument.
quote-path = '$(subst ','\'',$(if $(filter ~/%,$(firstword $1)),$(HOME)$(patsubst ~/%,/%,$1),$1))'

.PHONY: help demo test bench bench-resident bench-episodes bench-slow-storage bench-shards bench-mixing bench-limits bench-remote lint format build clean system-packages

help: ## List these commands
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-17s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

demo: build ## Load sample pictures as training batches, or your own with DATA=path
	@$(BIN)/python -m bench.demo $(if $(DATA),$(call quote-path,$(DATA)))

test: build ## Run the tests; ARGS goes to pytest
	$(BIN)/python -m pytest $(ARGS)

bench: build ## Time recfeed beside other readers on PHOTOS=folder; ARGS=--help lists options
	@$(BIN)/python -m bench --photos $(call quote-path,$(PHOTOS)) $(ARGS)

bench-resident: build ## Check resident memory against the limit, for each kind of image
	@$(BIN)/python -m bench.resident

bench-episodes: build ## Shuffle 5 GB of episodes under a small limit, and count the bytes read
	@$(BIN)/python -m bench.long_episodes --photos $(call quote-path,$(PHOTOS)) $(ARGS)

bench-slow-storage: build ## Time an epoch on a mount that delays each request; needs FUSE 3
	@$(BIN)/python -m bench.slow_storage --photos $(call quote-path,$(PHOTOS)) $(ARGS)

bench-shards: build ## Open 256 shards on slow storage, and 20,000 within a small limit
	@$(BIN)/python -m bench.many_shards $(ARGS)

bench-mixing: build ## Count the classes in shuffled batches of sorted data, by kind of source
	@$(BIN)/python -m bench.mixing

bench-limits: build ## Time the refusal of huge claims, and an epoch of ten million records
	@$(BIN)/python -m bench.limits

bench-remote: build ## Time 32 small shards over HTTP beside local ones, and count the bytes fetched
	@$(BIN)/python -m bench.remote --photos $(call quote-path,$(PHOTOS)) $(ARGS)

lint: build core-objects ## Check layout, types and compiler warnings
	$(BIN)/ruff check --cache-dir build/ruff
	$(BIN)/ruff format --cache-dir build/ruff --check
	$(BIN)/mypy --cache-dir build/mypy
	@PATH="$(abspath $(BIN)):$$PATH" cython-lint $(CYTHON_FILES) # It runs pycodestyle by name.
	@$(BIN)/clang-format --dry-run -Werror $(C_FILES)

format: build ## Reformat the Python and the C
	$(BIN)/ruff check --cache-dir build/ruff --select I --fix
	$(BIN)/ruff format --cache-dir build/ruff
	@$(BIN)/clang-format -i $(C_FILES)

build: $(EXTENSION) ## Install what is missing and build into .venv

clean: ## Remove all that was generated, .venv included
	rm -rf .venv build dist python/recfeed/*.so python/*.egg-info .hypothesis .pytest_cache
	find bench python tests -name __pycache__ -prune -exec rm -r {} +

system-packages:
	@PYTHON='$(PYTHON)' CC='$(CC)' sh .ci/system-packages

# The build's own requirements stay in the environment, so that rebuilding needs no network.
$(ENVIRONMENT): pyproject.toml | system-packages
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -c 'import tomllib; project = tomllib.load(open("$<", "rb")); \
		print(*project["build-system"]["requires"], sep="\n")' > $(VENV)/build-requirements.txt
	$(BIN)/pip install --quiet --disable-pip-version-check -r $(VENV)/build-requirements.txt
	@touch $@

# simplejpeg has no free-threaded wheel, and no marker can leave it out there.
$(EXTENSION): $(ENVIRONMENT) setup.py $(NATIVE_SOURCES)
ifeq ($(FREE_THREADED),)
	$(BIN)/pip install --quiet --disable-pip-version-check --no-build-isolation -e '.[test,lint]'
else
	$(BIN)/python -c 'import tomllib; project = tomllib.load(open("pyproject.toml", "rb"))["project"]; \
		extras = project["optional-dependencies"]; \
		print(*project["dependencies"], *extras["test"], *extras["lint"], sep="\n")' \
		| grep -v ^simplejpeg > $(VENV)/requirements.txt
	$(BIN)/pip install --quiet --disable-pip-version-check -r $(VENV)/requirements.txt
	$(BIN)/pip install --quiet --disable-pip-version-check --no-build-isolation --no-deps -e .
endif
	@touch $@

include bench/peers.mk
include tests/checks.mk
include bench/arm/arm.mk
include .ci/wheels.mk
