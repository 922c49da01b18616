# Tools and virtualenvs are made on demand, under BUILD.
BUILD  ?= $(CURDIR)/.build
PYTHON ?= python3
# The lines of Salt to test against: 3008, 3006 or both.
SALT   ?= 3008

GOLANGCI_VERSION := 2.12.2
GOLANGCI         := $(BUILD)/golangci-lint-$(GOLANGCI_VERSION)/bin/golangci-lint
NFPM_VERSION     := 2.48.0
NFPM             := $(BUILD)/nfpm-$(NFPM_VERSION)/bin/nfpm

DIST      ?= dist
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64

# `make soak` goes through every fault so often, and through those of disks twice as often;
# a seed repeats their order.
ROUNDS ?= 3
SEED   ?= $(shell date +%s)
PROMTOOL ?= promtool
BENCH    ?= Returns|Lists|Ingest|Rebuild|JIDs|States|WholeJob|Show|Watchers
PACKAGES  = $(shell go list ./... | grep -v /internal/testing/) ./internal/testing/manual
# Go links each tool of go.mod once, and all tests share it.
tool      = $$(CGO_ENABLED=0 go tool -n $(1))

# Virtualenvs are compiled as they are used. With this set, every process would compile Salt anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: salts ansible tools build build-race dist docs check test test-go test-go-race test-go-faults test-salt test-ansible test-guides guides-dist soak bench bench-ansible bench-highstates bench-questions bench-scale bench-upgrade lint check-alerts fmt clean
.PRECIOUS: $(BUILD)/venv-%/ready

build:
	CGO_ENABLED=0 go build -o $(BUILD)/ledger ./cmd/ledger

dist: $(NFPM) $(BUILD)/venv-lint/ready ansible
	NFPM=$(NFPM) GALAXY=$(BUILD)/venv-ansible/bin/ansible-galaxy PIP=$(BUILD)/venv-lint/bin/pip packaging/dist $(DIST) $(PLATFORMS)

docs:
	CGO_ENABLED=0 go test ./cmd/ledger -run TestCommandReference -update

check: lint
	CGO_ENABLED=0 go test -short -vet=off -ldflags=-s $(PACKAGES)

test: test-go test-salt test-ansible

salts: $(SALT:%=$(BUILD)/venv-salt-%/ready)

ansible: $(BUILD)/venv-ansible/ready

tools:
	test -x $(call tool,ledger) -a -x $(call tool,nats-server)

# Each suite has time limits, which it misses on two cores if another runs beside it. Vetting is for lint.
test-go: test-go-faults test-go-race

# The race detector spares the compressors, whose loops it would slow most. It would also check
# the dependencies' unsafe pointers, and give Pebble a zstd in C, which no release has.
RACE := -race -tags pebblegozstd -ldflags='-s -linkmode=internal' -gcflags='all=-d=checkptr=0 -dwarf=false' \
	-gcflags='github.com/klauspost/compress/...=-race=false -d=checkptr=0 -dwarf=false'
# Only the package embedded shares memory with NATS's server, so the other tests spare that too. The
# detector must still see the server's atomics, which therefore stay calls.
SPARE_NATS := -gcflags='github.com/nats-io/nats-server/...=-race=false -l -d=checkptr=0,ssa/intrinsics/off -dwarf=false'

build-race:
	go build $(RACE) ./embedded
	go build $(RACE) $(SPARE_NATS) ./...

# The two slowest packages start first, so that neither is left to run alone. Many tests wait for
# elections and time-outs, so more of them run at once than two cores would suggest. The detector
# would map its memory anew for each large allocation, which costs more than clearing it.
test-go-race:
	GORACE='atexit_sleep_ms=0 clear_shadow_mmap_threshold=1073741824' go test $(RACE) $(SPARE_NATS) -p 3 -parallel 3 -vet=off -timeout 15m ./cmd/ledger ./ledger $(filter-out %/embedded,$(PACKAGES))
	go test $(RACE) -vet=off ./embedded

test-go-faults:
	CGO_ENABLED=0 go test -vet=off -timeout 15m ./internal/testing/faults $(FAULT_FLAGS)

soak:
	go test -timeout 0 -v ./internal/testing/faults -run TestFaults -rounds $(ROUNDS) -seed $(SEED) -bench Overload -benchtime 1x $(if $(CGROUP),-cgroup $(CGROUP))

bench: install-salt-$(firstword $(SALT))
	cd internal/testing/bench && go test -timeout 0 -bench '$(BENCH)' -benchtime 1x -python $(BUILD)/venv-salt-$(firstword $(SALT))/bin/python $(BENCH_FLAGS)

bench-scale:
	cd internal/testing/bench && go test -timeout 0 -bench Scale -benchtime 1x $(BENCH_FLAGS)

bench-highstates: install-salt-$(firstword $(SALT))
	cd internal/testing/bench && go test -timeout 0 -bench Highstates -benchtime 1x -python $(BUILD)/venv-salt-$(firstword $(SALT))/bin/python $(BENCH_FLAGS)

bench-ansible: tools $(BUILD)/venv-ara/ready
	LEDGER_BIN=$(call tool,ledger) $(BUILD)/venv-ara/bin/python ansible/bench/compare.py $(BENCH_FLAGS)

bench-questions:
	cd internal/testing/bench && go test -timeout 0 -bench Questions -benchtime 1x $(BENCH_FLAGS)

# PREVIOUS is the binary of the last release.
bench-upgrade:
	cd internal/testing/bench && go test -timeout 0 -bench Upgrade -benchtime 1x -previous '$(abspath $(PREVIOUS))' $(BENCH_FLAGS)

# The lines run side by side, since their tests often wait for Salt's processes.
test-salt: tools
	$(MAKE) --no-print-directory --jobs --output-sync --keep-going $(SALT:%=test-salt-%)

# The extension is installed from a copy, so that its build leaves nothing behind.
install-salt-%: $(BUILD)/venv-salt-%/ready
	rm -rf $(BUILD)/saltext-$* && cp -R saltext $(BUILD)/saltext-$*
	$(BUILD)/venv-salt-$*/bin/pip install --quiet --force-reinstall $(BUILD)/saltext-$*

test-salt-%: install-salt-%
	cd saltext && LEDGER_BIN=$(call tool,ledger) NATS_BIN=$(call tool,nats-server) $(BUILD)/venv-salt-$*/bin/pytest $(PYTEST_FLAGS)

test-ansible: tools ansible
	cd ansible && LEDGER_BIN=$(call tool,ledger) $(BUILD)/venv-ansible/bin/pytest $(PYTEST_FLAGS)

guides-dist:
	$(MAKE) --no-print-directory dist DIST=$(BUILD)/dist PLATFORMS=linux/$(shell go env GOARCH)

# The hosts mostly wait for Salt, so all of them run at once.
test-guides: guides-dist $(BUILD)/venv-salt-$(firstword $(SALT))/ready
	cd internal/testing/guides && CGO_ENABLED=0 go test -vet=off -parallel 6 -timeout 15m \
		-dist $(BUILD)/dist -salt $(BUILD)/venv-salt-$(firstword $(SALT)) -ansible $(BUILD)/venv-ansible -nats $(call tool,nats-server) $(GUIDE_FLAGS)

# A cache that two checkouts share gives one the other's findings.
lint: $(GOLANGCI) $(BUILD)/venv-lint/ready
	GOLANGCI_LINT_CACHE=$(BUILD)/lint-cache CGO_ENABLED=0 $(GOLANGCI) run
	$(BUILD)/venv-lint/bin/ruff check .
	$(BUILD)/venv-lint/bin/ruff format --check .
	cd saltext && $(BUILD)/venv-lint/bin/mypy && $(BUILD)/venv-lint/bin/mypy bench ../internal/doctor/probe.py
	cd ansible && $(BUILD)/venv-lint/bin/mypy

check-alerts:
	$(PROMTOOL) check rules --lint-fatal docs/examples/alerts.yaml

fmt: $(GOLANGCI) $(BUILD)/venv-lint/ready
	$(GOLANGCI) fmt
	$(BUILD)/venv-lint/bin/ruff check --select I --fix --quiet .
	$(BUILD)/venv-lint/bin/ruff format .

# Building it takes minutes, so conda-forge's build comes first where that is at hand.
$(GOLANGCI):
	command -v micromamba && micromamba create --quiet --yes --prefix $(dir $(@D)) --channel conda-forge golangci-lint=$(GOLANGCI_VERSION) || \
		CGO_ENABLED=0 GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(GOLANGCI_VERSION)

$(NFPM):
	CGO_ENABLED=0 GOBIN=$(@D) go install github.com/goreleaser/nfpm/v2/cmd/nfpm@v$(NFPM_VERSION)

# Salt 3008 needs timelib, whose parser takes a minute to optimise.
$(BUILD)/venv-%/ready: requirements/%.txt
	$(PYTHON) -m venv --clear $(@D)
	CFLAGS=-O0 $(@D)/bin/pip install --quiet --no-compile --requirement $<
	touch $@

clean:
	rm -rf $(BUILD) dist
