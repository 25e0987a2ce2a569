# What ships: the directory of each main package, which also names its binary.
PROGRAMS := bao-plugin/cmd/openbao-plugin-secrets-tenant-pki
PROGRAMS += coredns-plugin/cmd/coredns
PROGRAMS += tenantctl/cmd/tenantctl
PROGRAMS += terraform-provider/cmd/terraform-provider-tenantzone

VERSION    := v0.2.0
TESTFLAGS  :=
BENCHFLAGS :=
FUZZTIME   := 10s
BIN        := bin

# The integration tests that `make race` runs: those that keep a server busiest.
RACE_TESTS := ./crash ./keys ./secondaries

# The root module must work alone, as it does for someone who installs a program by its URL.
export GOWORK := off
export CGO_ENABLED := 0

# The folders of the root module. integration/ is a module of its own.
SHIPPED := api internal deploy bao-plugin coredns-plugin tenantctl terraform-provider
PARTS   := $(SHIPPED) integration
BUILDS  := $(addprefix build-,$(notdir $(PROGRAMS)))
TESTS   := $(addprefix test-,$(PARTS))
LINTS   := $(addprefix lint-,$(PARTS))

.DEFAULT_GOAL := help
.PHONY: help build dev demo test soak race lint fuzz bench host clean need-go need-linter need-semver
.PHONY: $(BUILDS) $(TESTS) $(LINTS) docs lint-script lint-python bin/bench bin/dev bin/findhost

help: ## Show this list
	@awk -F ':.*## ' '/^[a-z]+:.*## / { printf "  make %-6s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)
	@echo
	@echo 'For one part: make test-PART, make lint-PART ($(PARTS))'
	@echo 'Settings: BAO=/path/to/bao VERSION=$(VERSION) TESTFLAGS="-v -run Name" FUZZTIME=$(FUZZTIME) BENCHFLAGS=-h'

build: $(BUILDS) ## Build the programs into bin/

$(BUILDS): program = $(filter $* %/$*,$(PROGRAMS))
$(BUILDS): build-%: need-go need-semver
	go build -C $(program) -ldflags '-X main.version=$(VERSION)' -o '$(abspath $(BIN))/$*' .

bin/bench bin/dev bin/findhost: bin/%: need-go
	go build -C integration -o ../$@ ./cmd/$*

# exec leaves no shell between make and the program, so signals reach it.
dev: build bin/dev ## Start the whole stack on loopback, show it at work, and stay up
	@exec bin/dev

demo: build bin/dev ## The same, but stop at the end
	@exec bin/dev -exit

host: bin/findhost ## Find or fetch OpenBao (or Vault) and print its path
	@bin/findhost

test: $(TESTS) ## Run the unit and integration tests

$(addprefix test-,$(SHIPPED)): test-%: build
	go test -C $* -timeout 20m $(TESTFLAGS) ./...

# Go's test cache does not see the programs that these tests start.
test-integration: build bin/findhost
	BAO="$$(bin/findhost)" && export BAO && go test -C integration -count=1 -timeout 30m $(TESTFLAGS) ./...

soak: build bin/findhost ## Run the long forms of the tests under faults
	BAO="$$(bin/findhost)" && export BAO && TENANTZONE_SOAK=1 go test -C integration -count=1 -p 1 -timeout 2h -v -run '^TestSoak' $(TESTFLAGS) ./...

race: bin/findhost ## Run the unit tests, and the busiest integration tests, under the race detector
	$(MAKE) build BIN='$(BIN)/race' CGO_ENABLED=1 GOFLAGS='$(GOFLAGS) -race'
	CGO_ENABLED=1 go test -race -timeout 20m $(TESTFLAGS) ./...
	BAO="$$(bin/findhost)" && export BAO && TENANTZONE_BIN='$(abspath $(BIN))/race' \
		scripts/race.sh go test -C integration -count=1 -timeout 30m $(TESTFLAGS) $(RACE_TESTS)

lint: $(LINTS) lint-script lint-python ## Run go vet and golangci-lint on all Go code, tsc on the console's script, and ruff and mypy on the DAGs

lint-script:
	@command -v tsc >/dev/null || { echo 'tsc is not on PATH. Install it: npm install --global typescript' >&2; exit 1; }
	tsc --noEmit --allowJs --checkJs --strict --target es2022 --module es2022 tenantctl/internal/console/web/static/console.js

# mypy reads Airflow's types, so the two must be in one Python environment. No cache is left in deploy/, which ships.
lint-python:
	@for tool in ruff mypy; do command -v $$tool >/dev/null || { \
		echo "$$tool is not on PATH. Install ruff, mypy and Airflow in one environment, as .ci/run does" >&2; exit 1; }; done
	ruff check --no-cache deploy/airflow
	ruff format --no-cache --check deploy/airflow
	cd deploy/airflow && mypy --strict --cache-dir '$(abspath .tools/mypy)'

$(LINTS): lint-%: need-go need-linter
	go vet -C $* ./...
	cd $* && golangci-lint run --config ../.golangci.yml ./...

fuzz: need-go ## Run each fuzz target for FUZZTIME
	@scripts/fuzz.sh $(FUZZTIME) . integration

docs: build-terraform-provider-tenantzone ## Generate the provider's reference pages
	scripts/provider-docs.sh '$(abspath $(BIN))' '$(abspath docs/reference/provider)'

bench: build bin/bench ## Measure beside BIND, Knot, PowerDNS and the built-in PKI
	@exec bin/bench $(BENCHFLAGS)

include packaging/dist.mk

clean: ## Remove bin/, dist/ and the state of make dev (a fetched host stays in .tools/)
	rm -rf bin dist .dist .dev

need-go:
	@command -v go >/dev/null || { echo 'Go is not on PATH. Install Go 1.26 or later: https://go.dev/dl/' >&2; exit 1; }

need-linter:
	@command -v golangci-lint >/dev/null || { \
		echo 'golangci-lint is not on PATH. Install it, and put $$(go env GOPATH)/bin on PATH:'; \
		echo '  go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.12.2'; exit 1; } >&2

# OpenBao's plugin catalog takes nothing else.
number := (0|[1-9][0-9]*)
need-semver:
	@echo '$(VERSION)' | grep -Eqx 'v$(number)\.$(number)\.$(number)(-[0-9A-Za-z-]+(\.[0-9A-Za-z-]+)*)?' || { \
		echo 'VERSION="$(VERSION)" is not a semantic version. Write it like v1.2.3 or v1.2.3-rc.1' >&2; exit 1; }
