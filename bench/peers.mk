# The readers that recfeed is compared with. Included by the Makefile.
# Their requirements conflict, so each has an environment. To use one, depend on its interpreter:
# build/peers/NAME/bin/python.

PEERS := mxnet tensorflow torch dali albumentations turboloader
ENVIRONMENTS := $(PEERS) cluster
PEER_PYTHON ?= python3.11

PACKAGES_mxnet := mxnet==1.9.1 numpy==1.23.5 opencv-python-headless==4.11.0.86
PACKAGES_tensorflow := tensorflow-cpu==2.22.0 tensorflow-datasets==4.9.10
PACKAGES_torch := torch==2.14.1 torchvision==0.29.1 tfrecord==1.14.6 \
	lightning==2.6.6 accelerate==1.16.0 transformers==5.27.1 timm==1.0.32 keras==3.16.0 jax==0.10.2 \
	webdataset==1.0.2 fsspec aiohttp
PACKAGES_dali := nvidia-dali-cuda120==2.4.0
PACKAGES_albumentations := albumentations==2.0.8 opencv-python-headless==4.11.0.86
PACKAGES_turboloader := turboloader==2.39.0
# Not a rival, but the same kind of environment: what the tests of Ray and object storage need.
PACKAGES_cluster := 'ray[data]==2.61.0' fsspec==2026.9.0 s3fs==2026.9.0 aiohttp 'moto[server]' \
	gcsfs==2026.12.0 huggingface_hub==2.8.0 pyftpdlib==2.2.0
# Enough to import recfeed and run its tests there, with PYTHONPATH=python.
PEER_BASICS := simplejpeg==1.9.0 tqdm pillow pytest pytest-timeout

.PHONY: contest contest-page bench-dataloader peers $(ENVIRONMENTS:%=peer-%)

contest: build peers ## Install the other readers, time every workload and update the performance page
	@$(BIN)/python -m bench.contest --photos $(call quote-path,$(PHOTOS)) $(ARGS)

contest-page: build ## Redraw that page's chart and table from the saved results
	@$(BIN)/python -m bench.page

bench-dataloader: build peer-torch ## Time recfeed.torch beside torch's DataLoader, on two CPUs
	@$(BIN)/python -m bench.dataloader --photos $(call quote-path,$(PHOTOS)) $(ARGS)

peers: $(PEERS:%=peer-%) ## Install the other readers (9 GB); make peer-mxnet installs one

$(ENVIRONMENTS:%=peer-%): peer-%: build/peers/%/bin/python

# An install that fails or is interrupted must not leave an interpreter that looks ready.
$(ENVIRONMENTS:%=build/peers/%/bin/python): build/peers/%/bin/python:
	trap 'rm -rf build/peers/$*' EXIT; trap 'exit 1' HUP INT TERM; \
	$(PEER_PYTHON) -m venv build/peers/$* && \
	$@ -m pip install --quiet --disable-pip-version-check $(PACKAGES_$*) $(PEER_BASICS) && \
	trap - EXIT
