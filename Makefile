VERSION ?= $(shell git describe --tags --dirty --match 'v[0-9]*' 2>/dev/null || echo v0.0.0-dev)
IMG ?= entrega:$(VERSION)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64
# The longest suites come first, so that the others run beside them.
PKGS ?= ./test/e2e ./test/faults ./test/portal ./test/install ./dispatcher/internal/store ./cmd/kubectl-entrega/internal/e2e \
	./dispatcher/internal/broker ./dispatcher/internal/scheduler ./...
ARCHS ?= amd64 arm64
SOAK ?= 10m
FUZZTIME ?= 1m
# The long suites mostly wait, so more of them than cores may run at once.
TEST_JOBS ?= 4
DOCKER ?= docker
KUBECTL ?= kubectl

LDFLAGS := -X github.com/entrega-dev/entrega/internal/version.Version=$(VERSION)
WITH_KUBERNETES := KUBEBUILDER_ASSETS=$${KUBEBUILDER_ASSETS:-$$(hack/tool.sh kubernetes)} && export KUBEBUILDER_ASSETS &&

# Only the race detector needs cgo. Every other combination of flags compiles the dependencies again.
export CGO_ENABLED := 0
# The compiler and kube-apiserver otherwise spend much of their time collecting garbage.
build test test-unit lint: export GOGC ?= 300
# golangci-lint caches findings with their absolute paths. With a cache that checkouts share, it looks for
# "nolint" comments in another checkout's files, and reports false findings once those are gone.
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/lint-cache

.PHONY: help build generate test test-unit test-pods fuzz lint run bench soak image dist docker-build deploy undeploy

help: ## List the targets
	@awk -F':.*## ' '/^[a-z-]+:.*## / {printf "  %-13s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

build: ## Build bin/entrega and bin/kubectl-entrega
	go build -ldflags '$(LDFLAGS)' -o bin/ ./cmd/entrega ./cmd/kubectl-entrega

generate: ## Rewrite the generated code, the manifests and the portal's bundle
	hack/generate.sh

test: build ## Run every suite (PKGS, ARGS)
	PKGS='$(PKGS)' hack/test-env.sh hack/test.sh -p $(TEST_JOBS) $(ARGS)

test-unit: ## Run the suites that need no server, on SQLite alone (PKGS, ARGS)
	PKGS='$(PKGS)' hack/test-unit.sh -p $(TEST_JOBS) $(ARGS)

test-pods: build ## Test the image and the chart in a virtual machine, or with REGISTRY in the current cluster
	LDFLAGS='$(LDFLAGS)' hack/test-env.sh hack/pods/test.sh $(ARGS)

fuzz: ## Run each fuzzer for FUZZTIME (FUZZ picks some by a pattern)
	hack/fuzz.sh '$(FUZZTIME)' '$(FUZZ)'

lint: ## Check the code, the generated files and go.mod
	go build ./...
	go vet ./...
	go -C clients/go vet ./...
	bin=$$(hack/tool.sh golangci-lint) && "$$bin/golangci-lint" run && cd clients/go && "$$bin/golangci-lint" run
	hack/npm.sh run lint
	NPM_DIR=clients/typescript hack/npm.sh run lint
	hack/check-generated.sh
	go mod tidy -diff
	go -C hack/tools mod tidy -diff
	go -C clients/go mod tidy -diff

# Built and then executed, because "go run" turns every exit code into 1 and passes on no signal.
run: build ## Run everything on this machine until Ctrl-C (ARGS=--once stops after one delivery)
	go build -o bin/local ./hack/local
	@$(WITH_KUBERNETES) exec bin/local $(ARGS)

bench: build ## Measure throughput and latency (ARGS)
	ENTREGA_TEST_ETCD_DIR=$$(hack/tool.sh etcd) hack/test-env.sh go run ./hack/bench -baseline "$$(hack/previous-release.sh)" $(ARGS)

soak: build ## Run the fault suite for longer (SOAK=10m)
	ENTREGA_SOAK=$(SOAK) hack/test-env.sh go test -count=1 -timeout 0 -v ./test/faults -ginkgo.timeout=168h $(ARGS)

image: ## Build the image IMG into bin/image.tar, or with PUSH=1 into its registry (ARCHS)
	mkdir -p bin
	IMG='$(IMG)' ARCHS='$(ARCHS)' LDFLAGS='$(LDFLAGS)' hack/image.sh $(if $(PUSH),-push,-tar bin/image.tar)

dist: ## Build a release into dist/ (VERSION, IMG, PLATFORMS)
	VERSION='$(VERSION)' IMG='$(IMG)' PLATFORMS='$(PLATFORMS)' LDFLAGS='$(LDFLAGS)' hack/dist.sh

docker-build: ## Build the same image with Docker
	$(DOCKER) build --build-arg VERSION='$(VERSION)' -t '$(IMG)' .

deploy: ## Install into the current cluster, with the image IMG
	manifests=$$(KUBECTL='$(KUBECTL)' hack/render.sh '$(IMG)') && printf '%s\n' "$$manifests" | $(KUBECTL) apply -f -

undeploy: ## Remove the programs; keep the CRD, the endpoints and the data
	KUBECTL='$(KUBECTL)' hack/undeploy.sh
