PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --constraint requirements.lock --editable '.[serve,postgresql,agent,mcp]'
KUBERNETES_TESTS := tests/kubernetes tests/chart
CONSOLE_TESTS := tests/console tests/mcp
FABRIC_TESTS := tests/service/fabrics
DRILL_TESTS := tests/drill/test_slurm.py tests/drill/test_kubernetes.py

# Tests start the server many times, and compiling it would take longer than the rest of each start.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install serve demo demo-fabric soak bench bench-kubernetes compare-providers compare-pooling drills lint lock snapshots
.PHONY: test test-all test-console test-drills test-fabric test-install test-kubelet test-kubernetes

install: .venv/installed

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv

.venv/installed: pyproject.toml requirements.lock | $(BIN)/uv
	$(INSTALL)
	@touch $@

.venv/installed-dev: pyproject.toml requirements.lock | $(BIN)/uv
	$(INSTALL) --group dev
	@touch $@

demo: install
	@$(BIN)/tenure rehearse examples/shared-pool.yaml --policy all --out out/demo

serve: install
	@$(BIN)/tenure serve --demo

demo-fabric: install
	@$(BIN)/tenure rehearse examples/contested-gpu.yaml --out out/contested-gpu
	@$(BIN)/tenure why triage out/contested-gpu

compare-providers: install
	@for provider in spot reserved by-result; do \
		$(BIN)/tenure rehearse examples/providers/$$provider.yaml --out out/providers/$$provider >/dev/null || exit; \
	done
	$(BIN)/tenure compare out/providers/spot out/providers/reserved out/providers/by-result \
		--out out/providers/comparison.html

compare-pooling: install
	@for workload in shifting steady; do \
		printf '\n== Workload: %s ==\n\n' $$workload; \
		for pool in pooled fixed; do \
			$(BIN)/tenure rehearse examples/pooling/$$workload-$$pool.yaml --out out/$$workload/$$pool >/dev/null || exit; \
		done; \
		$(BIN)/tenure compare out/$$workload/pooled out/$$workload/fixed --costs examples/pooling/costs.yaml \
			--out out/$$workload/comparison.html || exit; \
	done

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	$(BIN)/pytest -n auto $(addprefix --ignore=,$(KUBERNETES_TESTS) $(CONSOLE_TESTS) $(FABRIC_TESTS) $(DRILL_TESTS) tests/install)

test-all: lint
	$(BIN)/pytest -n auto

test-kubernetes: .venv/installed-dev
	$(BIN)/pytest -n auto $(KUBERNETES_TESTS) --ignore=tests/kubernetes/kubelet

test-kubelet: .venv/installed-dev
	TENURE_REQUIRE_SERVERS=1 $(BIN)/python -m tests.servers.confined $(BIN)/pytest tests/kubernetes/kubelet

test-console: .venv/installed-dev
	$(BIN)/pytest -n auto $(CONSOLE_TESTS)

test-drills: .venv/installed-dev
	TENURE_ALL_DRILLS=1 $(BIN)/pytest tests/drill

test-fabric: .venv/installed-dev
	$(BIN)/pytest -n auto $(FABRIC_TESTS)

test-install: .venv/installed-dev
	$(BIN)/pytest tests/install

snapshots: .venv/installed-dev
	$(BIN)/python -m tests.released.snapshots

drills: .venv/installed-dev
	$(BIN)/python benchmarks/drills.py

soak: .venv/installed-dev
	$(BIN)/python -m tests.simulation.soak 20000
	TENURE_LIVE_SEEDS=1000 TENURE_KILLS=50 $(BIN)/pytest -n auto tests/simulation/test_live.py tests/service/test_failures.py

bench: .venv/installed-dev
	$(BIN)/python benchmarks/traces.py $(TRACES)
	@for name in reclaim hopeless growth scale; do $(BIN)/python benchmarks/allocator.py $$name || exit; done
	@for name in loading accounting audit survey ledger serve views console; do $(BIN)/python benchmarks/$$name.py || exit; done

bench-kubernetes: .venv/installed-dev
	$(BIN)/python benchmarks/kubernetes.py

lock: | $(BIN)/uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-annotate --all-extras --group dev pyproject.toml \
		--custom-compile-command "make lock" --output-file requirements.lock
