# `make help` lists the targets. What the tests install goes into .deps.

SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.DEFAULT_GOAL := help
.PHONY: help release run cluster deps build-tests test test-rust test-go test-clients test-image \
	test-sim lint bench bench-skew bench-planner fuzz sim sim-rules faults skew test-upgrade compare-acls

PYTHON ?= python3
# Tests mostly wait for timers and other processes, so they outnumber two cores.
WORKERS ?= 3
SIM_SEEDS ?= 10000

TOOLS := $(CURDIR)/.deps/venv/bin
# A test that runs make must not inherit these flags for pytest.
PYTEST := env -u MAKEFLAGS -u ARGS $(TOOLS)/pytest -c tests/pyproject.toml
CLIENT_TESTS := $(addprefix tests/,api node cluster streams balance routes security examples)
STREAMS_EXAMPLE := docs/examples/streams-joins
QUIX_EXAMPLE := docs/examples/quix-joins

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-13s %s\n", $$1, $$2 }' Makefile

run: release ## Serve on localhost:9092; ARGS= passes flags
	target/release/carril serve $(ARGS)

cluster: release ## Run three nodes on ports 9092 to 9094 until Ctrl-C
	docs/examples/cluster.sh target/release/carril $(ARGS)

release: ## Build target/release/carril
	cargo build --locked --release -p carril

test: test-rust test-sim test-go test-clients ## Run the unit tests, then real clients against the binary

test-rust: build-tests ## Run the crates' tests
	cargo test --locked --workspace --exclude carril-sim

test-sim: ## Run the simulator's scenarios and 300 random clusters
	$(MAKE) sim SIM_SEEDS=300

test-go: ## Run the benchmark's own tests
	go -C tests/bench test ./...

test-clients: build-tests deps ## Run real clients and the examples against the binary; ARGS= passes flags to pytest
	$(PYTEST) -n $(WORKERS) --dist worksteal $(CLIENT_TESTS) $(ARGS)

test-image: deps ## As root: run the container image and the compose file with podman
	tests/install-packages.sh podman runc iptables docker-compose
	$(PYTEST) tests/image $(ARGS)

test-upgrade: build-tests deps ## Upgrade a running cluster from the revision FROM= to this tree
	TEST_OLD_BINARY="$$(tests/upgrade/build.sh "$(FROM)")" $(PYTEST) tests/upgrade $(ARGS)

compare-acls: build-tests deps ## Check that Carril and Apache Kafka give the same codes under the same ACLs
	tests/kafka/compare-acls.sh

faults: build-tests deps ## Run the long fault tests on real processes
	$(PYTEST) tests/faults $(ARGS)

skew: build-tests deps ## Run the long tests of the balancer, with clients at their default timings
	$(PYTEST) -n $(WORKERS) --dist worksteal -rP tests/skew $(ARGS)

sim: ## Run SIM_SEEDS simulated clusters (default 10000)
	SIM_SEEDS=$(SIM_SEEDS) cargo test --locked --profile sim -p carril-sim

sim-rules: ## Take each safety rule out of a copy of the tree, and see the simulator notice
	tests/sim/knock-out.sh $(ARGS)

fuzz: ## Fuzz each target for FUZZ_SECONDS (default 60); ARGS= names targets
	tests/fuzz/run.sh $(ARGS)

bench: release ## Measure Carril beside Apache Kafka; ARGS=-help lists the flags
	go -C tests/bench run . $(ARGS)

bench-skew: release ## Run the cases of skewed load on Carril and Kafka, and plot them
	go -C tests/bench run ./skew $(ARGS)

bench-planner: ## Time the placement planner on 100 nodes and 100,000 partitions
	cargo bench --locked -p carril-balancer

lint: deps ## Check formatting and lints in every language
	cargo fmt --all --check
	cargo fmt --manifest-path tests/fuzz/Cargo.toml --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	cd tests && $(TOOLS)/ruff check --config pyproject.toml . ../docs/examples
	cd tests && $(TOOLS)/ruff format --config pyproject.toml --check . ../docs/examples
	cd tests && $(TOOLS)/mypy --exclude $(QUIX_EXAMPLE) . ../docs/examples
	cd $(QUIX_EXAMPLE) && $(TOOLS)/mypy --strict --python-executable $(CURDIR)/.deps/venv-quix/bin/python .
	go -C tests/bench vet ./...
	! gofmt -l tests/bench | grep .
	shellcheck .ci/run $$(find config docs tests -name '*.sh' -not -path '*/target/*')
	"$$(tests/kafka/java-home.sh)/bin/javac" -Xlint:all,-path -Werror -proc:none \
		-cp "$$(tests/kafka/install.sh)/*" -d .deps/java-lint tests/java/*.java
	"$$(tests/kafka/java-home.sh)/bin/javac" -Xlint:all,-path -Werror -proc:none \
		-cp "$$($(STREAMS_EXAMPLE)/build.sh)" -d .deps/java-lint $(STREAMS_EXAMPLE)/src/*.java

# One build for the binary and the tests: apart, their features would differ and much compile twice.
build-tests:
	cargo build --locked --workspace --exclude carril-sim --all-targets

deps: .deps/venv/installed .deps/venv-old/installed .deps/venv-quix/installed ## Install what the tests and linters need
	tests/install-packages.sh kcat openssl strace shellcheck ip=iproute2 nft=nftables mvn=maven \
		javac=default-jdk-headless curl
	tests/kafka/install.sh >/dev/null
	JAVA_HOME="$$(tests/kafka/java-home.sh)" $(STREAMS_EXAMPLE)/build.sh >/dev/null

.deps/venv/installed: tests/requirements.txt
.deps/venv-old/installed: tests/requirements-old.txt
.deps/venv-quix/installed: tests/requirements-quix.txt
.deps/%/installed:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check --requirement $^
	touch $@
