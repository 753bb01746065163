# Tools and API server binaries go into .cache, which git ignores.
CACHE := $(CURDIR)/.cache
GOLANGCI_LINT := $(CACHE)/golangci-lint-v2.12.2/golangci-lint
CONTROLLER_GEN := $(CACHE)/controller-gen-v0.20.1/controller-gen
WITH_SERVER := assets=$$(scripts/api-server.sh) && export KUBEBUILDER_ASSETS=$$assets &&

# The linter's cache holds file paths. If two checkouts share it, one gets the other's
# findings, without the exclusions that apply to them.
export GOLANGCI_LINT_CACHE := $(CACHE)/golangci-lint

.PHONY: test unit e2e e2e-oldest lint generate bench soak install-test

test: unit e2e e2e-oldest

unit:
	go test -race ./...

e2e:
	$(WITH_SERVER) cd test && go test -count=1 -timeout 30m ./e2e/... ./readers/...

# The tests that depend on the server's words, which differ between versions.
e2e-oldest:
	server=$$(scripts/api-server.sh oldest) && export TEST_ASSET_KUBE_APISERVER=$$server && $(WITH_SERVER) \
		cd test && go test -count=1 -run 'Refuse|Required|Zero|IsNamed|RecordsStalls|BeStamped' ./e2e

bench:
	$(WITH_SERVER) cd test && go test -run '^$$' -bench . -benchmem -timeout 60m ./bench/...

soak:
	$(WITH_SERVER) cd test && go test -tags soak -count=1 -timeout 60m -v ./soak/...
	go test -count=1 -timeout 90m ./examples/database/controller -thorough

install-test:
	scripts/install-test.sh

lint: $(GOLANGCI_LINT) $(CONTROLLER_GEN)
	go build ./... && go vet ./... && go mod tidy -diff && $(GOLANGCI_LINT) run ./...
	cd test && go build ./... && go vet -tags soak ./... && go mod tidy -diff && $(GOLANGCI_LINT) run ./...
	@before=$$($(GENERATED)) && $(MAKE) -s generate && [ "$$before" = "$$($(GENERATED))" ] || \
		{ echo "Generated files were out of date. They are now regenerated: commit them."; exit 1; }

GENERATED := cat progress/zz_* internal/testapi/zz_* internal/testapi/crd.yaml \
	examples/*/api/v1/zz_* examples/*/config/crd.yaml examples/*/config/role.yaml \
	test/internal/foreign/zz_* test/internal/foreign/crd.yaml | cksum

generate: $(CONTROLLER_GEN)
	$(CONTROLLER_GEN) object paths=./progress paths=./internal/testapi paths=./examples/bucket/api/... paths=./examples/database/api/...
	$(CONTROLLER_GEN) crd paths=./examples/bucket/api/... output:stdout > examples/bucket/config/crd.yaml
	$(CONTROLLER_GEN) crd paths=./examples/database/api/... output:stdout > examples/database/config/crd.yaml
	$(CONTROLLER_GEN) rbac:roleName=database-operator paths=./examples/database/controller output:rbac:dir=examples/database/config
	$(CONTROLLER_GEN) crd:maxDescLen=0 paths=./internal/testapi output:stdout > internal/testapi/crd.yaml
	cd test && $(CONTROLLER_GEN) object crd:maxDescLen=0 paths=./internal/foreign output:crd:stdout > internal/foreign/crd.yaml
	$(CONTROLLER_GEN) rbac:roleName=bucket-operator paths=./examples/bucket/controller output:rbac:dir=examples/bucket/config

$(GOLANGCI_LINT):
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(@D:$(CACHE)/golangci-lint-%=%)

$(CONTROLLER_GEN):
	GOBIN=$(@D) go install sigs.k8s.io/controller-tools/cmd/controller-gen@$(@D:$(CACHE)/controller-gen-%=%)
