# Everything is installed inside the checkout: .venv* and .tools. Only qemu and Chromium, which
# `make test` needs, come from the system's package manager.
PYTHON ?= python3
PYTEST_ARGS ?=

UV := .tools/uv/bin/uv
export UV_COMPILE_BYTECODE := 1
# A new hard link to an imported file looks like an edit of it, and tests install packages.
export UV_LINK_MODE := copy
export UV_PYTHON_DOWNLOADS := never
# Tests start hundreds of processes, and each would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo docs test test-main test-oldest test-newest test-native test-arm test-real differential lint bench
.PHONY: bench-registry faults install lock

demo: .venv-demo/ready
	.venv-demo/bin/python examples/demo.py

# These depend on no version of jax, so the oldest Python and the main one are enough for them.
NO_JAX := cache cli remote loading/test_host_process.py loading/test_releases.py loading/test_reports.py

# Side by side, since each run ends with a few long tests that would leave a core idle.
test: install
	$(MAKE) --jobs 2 --output-sync --no-print-directory BRIEF=--brief \
		LEFT_OUT="$(NO_JAX:%=--ignore=tests/client/%)" test-main test-oldest test-newest

test-main: install
	.venv/bin/pytest -n 2 --dist loadfile $(PYTEST_ARGS)

# The client again, on Python 3.10 with jax 0.6.2 and on Python 3.12 with the newest jax.
test-oldest: install
	.venv-3.10/bin/pytest $(BRIEF) $(PYTEST_ARGS) tests/protocol tests/client

test-newest: install
	.venv-3.12/bin/pytest $(BRIEF) $(LEFT_OUT) $(PYTEST_ARGS) tests/protocol tests/client

# Programs on public robotics libraries, which need an environment of their own.
test-real: .venv-real/ready
	.venv-real/bin/pytest $(PYTEST_ARGS) tests/real/programs.py

differential: .venv/ready
	.venv/bin/python -m tests.client.source.fingerprint $(ARGS)

# Native builds of every workload and of 200 generated programs, on each jax that makes them.
NATIVE_TESTS := tests/client/native/workloads.py tests/client/native/test_*.py
test-native: install
	NATIVE_THOROUGH=1 .venv/bin/pytest -n 2 $(PYTEST_ARGS) $(NATIVE_TESTS)
	NATIVE_THOROUGH=1 .venv-3.12/bin/pytest -n 2 $(PYTEST_ARGS) $(NATIVE_TESTS)

# The jax runtime on an emulated Arm CPU, which takes minutes. `make test` has the native one.
test-arm: install .tools/arm-jax/ready
	.venv/bin/pytest $(PYTEST_ARGS) tests/system/arm_with_jax.py

docs: .venv/ready
	.venv/bin/python tools/write_reference.py
	.venv/bin/mkdocs build

lint: .venv/ready
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	.venv/bin/lint-imports --no-cache

bench: .venv/ready
	.venv/bin/python -m benchmarks.client $(ARGS)

bench-registry: .venv/ready .tools/services/ready
	.venv/bin/python -m benchmarks.registry $(ARGS)

faults: .venv/ready .tools/services/ready
	.venv/bin/python -m tests.system.faults.cache_model $(MODEL_ARGS)
	.venv/bin/python -m tests.system.faults --rounds 200 $(ARGS)

install: .venv/ready .venv-3.10/ready .venv-3.12/ready .tools/services/ready .tools/arm-slim/ready
	tools/install-system-packages

lock: $(UV)
	$(UV) pip compile --quiet --universal --no-header --no-annotate --python-version 3.10 \
		--extra server --extra native --group test pyproject.toml -o tools/requirements-test.txt
	$(UV) pip compile --quiet --universal --no-header --no-annotate --python-version 3.11 \
		--group dev -c tools/requirements-test.txt -o tools/requirements-dev.txt

$(UV):
	$(PYTHON) -m venv .tools/uv
	.tools/uv/bin/pip install --quiet uv

.tools/services/ready: tools/services.txt | $(UV)
	tools/install-conda-packages $(@D) $$(cat $<)
	touch $@

.PRECIOUS: .tools/python-%/ready
.tools/python-%/ready: | $(UV)
	tools/install-conda-packages $(@D) python=$*
	touch $@

# Python for Arm, and the wheels that each distribution needs there. Tests run them under qemu.
.tools/arm/ready: | $(UV)
	CONDA_SUBDIR=linux-aarch64 tools/install-conda-packages $(@D) python=3.11
	touch $@

ARM_WHEELS = $(UV) pip install --quiet --python .venv/bin/python \
	--python-platform aarch64-manylinux_2_28 --only-binary :all: -c tools/requirements-test.txt

.tools/arm-slim/ready: clients/python/pyproject.toml .tools/arm/ready | .venv/ready
	$(ARM_WHEELS) --target $(@D) -r $<
	touch $@

.tools/arm-jax/ready: pyproject.toml .tools/arm/ready | .venv/ready
	$(ARM_WHEELS) --target $(@D) -r $<
	touch $@

.venv-demo/ready: pyproject.toml tools/requirements-test.txt | $(UV)
	$(UV) venv --quiet --allow-existing --python $(PYTHON) $(@D)
	$(UV) pip install --quiet --python $(@D)/bin/python -c tools/requirements-test.txt -e '.[server,native]'
	touch $@

.venv/ready: pyproject.toml tools/requirements-test.txt tools/requirements-dev.txt .tools/python-3.11/ready
	$(UV) venv --quiet --allow-existing --python .tools/python-3.11/bin/python $(@D)
	$(UV) pip install --quiet --python $(@D)/bin/python -e . \
		-r tools/requirements-test.txt -r tools/requirements-dev.txt
	touch $@

.venv-real/ready: pyproject.toml tools/requirements-real.txt .tools/python-3.11/ready
	$(UV) venv --quiet --allow-existing --python .tools/python-3.11/bin/python $(@D)
	$(UV) pip install --quiet --python $(@D)/bin/python -e '.[server,native]' -r tools/requirements-real.txt
	touch $@

.venv-3.%/ready: pyproject.toml tools/requirements-test.txt .tools/python-3.%/ready
	$(UV) venv --quiet --allow-existing --python .tools/python-3.$*/bin/python $(@D)
	$(UV) pip install --quiet --python $(@D)/bin/python -e . -r tools/requirements-test.txt
	touch $@
