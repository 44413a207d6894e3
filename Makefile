# `make help` lists the targets. What the tests install goes into .deps.

SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.DEFAULT_GOAL := help
.PHONY: bench-console console-picture
.PHONY: docs help release run cluster deps build-tests test test-rust test-go test-clients test-image \
	test-sim lint bench bench-skew bench-planner fuzz sim sim-rules faults skew test-upgrade compare-acls compat
.PHONY: static dist dashboard test-dist test-install test-migration

export PYTHON ?= python3
# Tests mostly wait for timers and other processes, so they outnumber two cores.
WORKERS ?= 3
SIM_SEEDS ?= 10000
export STATIC_BINARY ?= target/static/carril

TOOLS := $(CURDIR)/.deps/venv/bin
# A test that runs make must not inherit these flags for pytest.
PYTEST := env -u MAKEFLAGS -u ARGS $(TOOLS)/pytest -c tests/pyproject.toml
CLIENT_TESTS := $(addprefix tests/,api cli console node cluster streams balance routes security examples compat differential monitoring deploy)
STREAMS_EXAMPLE := docs/examples/streams-joins
QUIX_EXAMPLE := docs/examples/quix-joins

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-13s %s\n", $$1, $$2 }' Makefile

run: release ## Serve on localhost:9092; ARGS= passes flags
	target/release/carril serve $(ARGS)

cluster: release ## Run three nodes on ports 9092 to 9094 until Ctrl-C
	docs/examples/cluster.sh target/release/carril $(ARGS)

release: ## Build target/release/carril
	@tests/require.sh rust
	cargo build --locked --release -p carril

# As docker/Dockerfile builds it.
static: ## Build target/static/carril, which needs no library
	@tests/require.sh rust
	cargo rustc --locked --release -p carril --bin carril -- -C target-feature=+crt-static
	mkdir -p $(dir $(STATIC_BINARY))
	strip -o $(STATIC_BINARY) $(or $(CARGO_TARGET_DIR),target)/release/carril

dist: static ## Pack that binary, the docs and config into target/dist
	packaging/tarball.sh $(STATIC_BINARY) target/dist

dashboard: deps ## Write config/grafana/dashboard.json from its source
	$(TOOLS)/python tests/monitoring/dashboard.py >config/grafana/dashboard.json

test: toolchains deps test-rust test-sim test-go test-clients ## Run the unit tests, then real clients against the binary

# So that what is missing is said at once, and not after the long build.
.PHONY: toolchains
toolchains:
	@tests/require.sh rust go python namespaces

test-rust: build-tests ## Run the crates' tests
	cargo test --locked --workspace --exclude carril-sim

test-sim: ## Run the simulator's scenarios and 300 random clusters
	$(MAKE) sim SIM_SEEDS=300

test-go: ## Run the benchmark's own tests
	go -C tests/bench test ./...

test-clients: build-tests deps ## Run real clients and the examples against the binary; ARGS= passes flags to pytest
	$(PYTEST) -n $(WORKERS) --dist worksteal $(CLIENT_TESTS) $(ARGS)

test-image: static deps ## As root: run the container image and the compose file with podman
	tests/install-packages.sh podman runc iptables docker-compose
	$(PYTEST) tests/image $(ARGS)

test-dist: dist deps ## Run the tarball's binary outside the checkout
	$(PYTEST) tests/packages/test_tarball.py $(ARGS)

test-install: deps ## Run what `cargo install --git` makes of the last commit
	$(PYTEST) tests/packages/test_cargo_install.py $(ARGS)

test-migration: build-tests deps ## Follow docs/migrating.md from Apache Kafka to Carril, with MirrorMaker 2
	tests/kafka/install.sh mirror-maker >/dev/null
	$(PYTEST) tests/migration $(ARGS)

test-upgrade: build-tests deps ## Upgrade a running cluster from the revision FROM= to this tree
	TEST_OLD_BINARY="$$(tests/upgrade/build.sh "$(FROM)")" $(PYTEST) tests/upgrade $(ARGS)

compare-acls: build-tests deps ## Check that Carril and Apache Kafka give the same codes under the same ACLs
	tests/kafka/compare-acls.sh

compat: release deps ## Run librdkafka's and franz-go's own tests on Carril and Apache Kafka; ARGS=-h lists the flags
	TEST_BINARY="$${TEST_BINARY:-target/release/carril}" PYTHONPATH=tests $(TOOLS)/python -m compat $(ARGS)

.PHONY: differential
differential: deps $(if $(TEST_BINARY),,build-tests) ## Send the same requests to Carril and Apache Kafka, and compare the replies; ARGS=-h lists the flags
	PYTHONPATH=tests $(TOOLS)/python -m differential $(ARGS)

faults: build-tests deps ## Run the long fault tests on real processes
	$(PYTEST) tests/faults --ignore tests/faults/test_endurance.py $(ARGS)

.PHONY: endurance
endurance: deps $(if $(TEST_BINARY),,release) ## See that a node stays flat through 30 minutes of faults around it
	TEST_BINARY=$(or $(TEST_BINARY),target/release/carril) $(PYTEST) -s tests/faults/test_endurance.py $(ARGS)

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

bench-console: deps $(if $(TEST_BINARY),,release) ## Measure what each open page of the console costs a node
	TEST_BINARY=$(or $(TEST_BINARY),target/release/carril) PYTHONPATH=tests \
		$(TOOLS)/python -m console.cost $(ARGS)

console-picture: build-tests deps ## Remake docs/images/console.png
	tests/install-packages.sh fonts-inter fonts-jetbrains-mono
	PYTHONPATH=tests $(TOOLS)/python -m console.picture

docs: .deps/venv/installed ## Write the manual's tables of APIs, differences, settings and metrics from the code
	UPDATE_EXPECT=1 cargo test --locked --workspace --exclude carril-sim generated_tables
	PYTHONPATH=tests $(TOOLS)/python -m differential.manual

lint: deps ## Check formatting and lints in every language
	cargo fmt --all --check
	cargo fmt --manifest-path tests/fuzz/Cargo.toml --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	cd tests && $(TOOLS)/ruff check --config pyproject.toml . ../docs/examples
	cd tests && $(TOOLS)/ruff format --config pyproject.toml --check . ../docs/examples
	cd tests && $(TOOLS)/mypy --exclude $(QUIX_EXAMPLE) . ../docs/examples
	cd $(QUIX_EXAMPLE) && $(TOOLS)/mypy --strict --python-executable $(CURDIR)/.deps/venv-quix/bin/python .
	tests/console/lint.sh
	go -C tests/bench vet ./...
	! gofmt -l tests/bench | grep .
	cc -O2 -Wall -Wextra -Werror -pthread -o /dev/null tests/bench/floor/*.c
	shellcheck .ci/run $$(find config docs packaging tests -name '*.sh' -not -path '*/target/*')
	"$$(tests/kafka/java-home.sh)/bin/javac" -Xlint:all,-path -Werror -proc:none \
		-cp "$$(tests/kafka/install.sh)/*" -d .deps/java-lint tests/java/*.java
	"$$(tests/kafka/java-home.sh)/bin/javac" -Xlint:all,-path -Werror -proc:none \
		-cp "$$($(STREAMS_EXAMPLE)/build.sh)" -d .deps/java-lint $(STREAMS_EXAMPLE)/src/*.java

# One build for the binary and the tests: apart, their features would differ and much compile twice.
build-tests:
	@tests/require.sh rust
	cargo build --locked --workspace --exclude carril-sim --all-targets

deps: .deps/console/installed .deps/venv/installed .deps/venv-old/installed .deps/venv-quix/installed ## Install what the tests and linters need
	tests/install-packages.sh chromium kcat openssl strace shellcheck ip=iproute2 nft=nftables mvn=maven \
		javac=default-jdk-headless curl systemd-analyze=systemd
	tests/monitoring/install.sh >/dev/null
	tests/kafka/install.sh >/dev/null
	JAVA_HOME="$$(tests/kafka/java-home.sh)" $(STREAMS_EXAMPLE)/build.sh >/dev/null

.deps/console/installed: tests/console/package.json tests/console/package-lock.json
	tests/install-packages.sh npm
	mkdir -p $(@D) && cp $^ $(@D)
	npm ci --prefix $(@D) --ignore-scripts --no-audit --no-fund --silent
	touch $@

.deps/venv/installed: tests/requirements.txt
.deps/venv-old/installed: tests/requirements-old.txt
# The copy of six in kafka-python 2.0.2 does not load from Python 3.12 on.
.deps/venv-old/installed: MEND = cd $(@D)/lib/python*/site-packages && cp six.py kafka/vendor/
.deps/venv-quix/installed: tests/requirements-quix.txt
.deps/%/installed:
	@tests/require.sh python
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check --requirement $^
	$(MEND)
	touch $@
