# Programs that these targets need are fetched on first use: see hack/tool.sh.
SHELL := bash
.DEFAULT_GOAL := help

TEST_TOOLS := etcd kube-apiserver kube-controller-manager kubectl helm lwepp promtool

.PHONY: help
help: ## List the targets.
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-18s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

.PHONY: build
build: ## Build bin/poolwarden and bin/kubectl-poolwarden.
	go build -o bin/ ./cmd/...

.PHONY: demo
demo: ## Play the whole story on a local control plane, and clean up.
	@hack/demo.sh

.PHONY: playground
playground: build ## Start a local control plane and the operator. ARGS="operator flags".
	@go build -o bin/ ./hack/playground
	@bin/playground up $(ARGS)

.PHONY: playground-down
playground-down: ## Stop the playground.
	@go build -o bin/ ./hack/playground
	@bin/playground down

.PHONY: test
test: tools ## Run every test. RACE=1 adds the race detector.
	@# Compile on every core first, and link the programs before two suites would both do so.
	@go build $(if $(RACE),-race -o bin/race/,-o bin/) ./cmd/...
	@go list $(if $(RACE),-race) -export -test -deps ./... >/dev/null
	@# The suites mostly wait, so two run at once. More would starve their control planes.
	@# By default the race detector has every program sleep for a second before it exits.
	GORACE=atexit_sleep_ms=0 go test $(if $(RACE),-race) -count=1 -p 2 -timeout 30m ./...

.PHONY: e2e
e2e: ## Run poolwarden as Pods under traffic, as root or on $E2E_KUBECONFIG. ONLY=Upgrade runs a part.
	@hack/e2e/run.sh -test.run '$(or $(ONLY),.)'

.PHONY: soak
soak: tools ## Play random histories under faults. SEED, OPERATIONS, FAULTS, SHRINK; logs go to bin/_artifacts.
	@mkdir -p bin
	GOGC=400 go test -count=1 -v -timeout 90m -artifacts -outputdir $(CURDIR)/bin -run '^TestHistories$$' ./test/envtest/faults \
		-seed $(or $(SEED),0) -operations $(or $(OPERATIONS),20000) -faults $(or $(FAULTS),1000) -shrink $(or $(SHRINK),10m)

.PHONY: verify
verify: ## Model-check the release protocol. It needs spin and a C compiler.
	@test/model/verify.sh

.PHONY: bench
bench: tools ## Measure poolwarden against its peers, three times, in about 25 minutes. ONLY=Release runs a part; ARGS="-runs 1".
	go test -run '^$$' $(if $(ONLY),-bench '$(ONLY)',-bench . -skip ByHand) -benchtime 1x -timeout 90m -v ./test/bench $(ARGS)

.PHONY: tools
tools: ## Fetch the programs that the tests run.
	@for tool in $(TEST_TOOLS); do hack/tool.sh $$tool >/dev/null || exit; done

.PHONY: generate
generate: ## Regenerate the deep-copy code, the CRD, the role, the webhook rules and the chart's copies.
	go run ./hack/generate
	"$$(hack/tool.sh controller-gen)" object crd paths=./api/... output:crd:dir=config/crd
	"$$(hack/tool.sh controller-gen)" rbac:roleName=poolwarden paths='{./controllers/...,./internal/...}' output:rbac:dir=config/rbac
	@$(MAKE) --no-print-directory chart

.PHONY: lint
lint: ## Run go vet and golangci-lint.
	go vet -tags e2e ./...
	"$$(hack/tool.sh golangci-lint)" run --build-tags e2e ./...

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
IMAGE ?= poolwarden:dev
BUILDER ?= docker

.PHONY: chart
chart: ## Copy the manifests that the Helm chart shares with kustomize into it.
	cp config/crd/poolwarden.dev_poolusages.yaml config/rbac/{role,service_account,readers}.yaml \
		config/webhook/{configurations,paths,secret,service}.yaml config/manager/{disruption_budget,metrics_service}.yaml \
		config/components/cert-manager/certificates.yaml config/monitoring/{scrape.yaml,alerts.yaml,dashboard.json} config/chart/files/

.PHONY: image
image: ## Build the operator's image. IMAGE=repository:tag, BUILDER=docker, podman or buildah.
	$(BUILDER) build --build-arg VERSION=$(VERSION) --tag $(IMAGE) .

.PHONY: dist
dist: ## Build archives, install.yaml, the chart and a krew manifest into dist. VERSION=v0.1.0 IMAGE=repository:tag.
	@VERSION=$(VERSION) IMAGE=$(IMAGE) hack/dist.sh
