export CGO_ENABLED := 0

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
BUILD_FLAGS := -trimpath -ldflags "-s -w -X main.version=$(VERSION)"
PLATFORMS := linux-amd64 linux-arm64 darwin-amd64 darwin-arm64

.PHONY: build demo install dist test daemons race lint docs screenshots bench soak fuzz interop clients agent-test

build:
	go build $(BUILD_FLAGS) -o bin/glados-agent ./cmd/glados-agent

demo: build
	bin/glados-agent demo

install:
	go install $(BUILD_FLAGS) ./cmd/glados-agent

dist:
	rm -rf dist
	set -e; for platform in $(PLATFORMS); do \
		name=glados-agent-$(VERSION)-$$platform; \
		GOOS=$${platform%-*} GOARCH=$${platform#*-} go build $(BUILD_FLAGS) -o dist/$$name/glados-agent ./cmd/glados-agent; \
		cp -R README.md CHANGELOG.md docs screenshots dist/$$name/; \
		tar -C dist -czf dist/$$name.tar.gz $$name; \
		rm -r dist/$$name; \
	done
	cd dist && $(if $(shell command -v sha256sum),sha256sum,shasum -a 256) *.tar.gz > SHA256SUMS

# Several packages mostly wait, for a database or a checkpoint, so more run at once than there are cores. lint runs vet.
# The server's go first: they take the longest, and must meet its real deadlines before the heavy packages start.
test:
	go run ./internal/test/runtests -p 4 -vet=off ./internal/server ./...

# Real Slurm, sshd, systemd and dockerd, each with a config of its own. .ci/run installs them.
daemons:
	go run ./internal/test/runtests -p 3 -vet=off -tags daemons ./internal/test/daemons/...

race:
	CGO_ENABLED=1 go test -p 4 -vet=off -race ./audit ./facade/... ./handoff/... ./tui ./cmd/glados-agent/relay ./internal/state ./internal/engine

# The linter's cache keeps absolute paths, so one shared between checkouts reports another's files.
lint:
	go vet -tags interop,clients,daemons ./...
	GOLANGCI_LINT_CACHE="$(CURDIR)/.cache/lint" golangci-lint run --build-tags interop,clients,daemons

# These need npm, micromamba and the network, to fetch the outside clients and Python packages.
interop:
	go test -tags interop -count=1 -timeout 30m -v ./internal/test/interop/

clients:
	go test -tags clients -count=1 -timeout 30m -v ./internal/hosts/

# Needs the DejaVu fonts.
screenshots:
	mkdir -p screenshots
	go test -count=1 ./internal/test/e2e -run TestEveryScreenInEveryLook -screenshots "$(CURDIR)/screenshots"

# ROWS chooses benchmarks by name, as in: make bench ROWS='Calls|Download'
bench:
	cd internal/test/bench && go test -run '^$$' -bench '$(or $(ROWS),.)' -benchtime 1x -timeout 30m $(if $(PROXY),-proxy=$(PROXY))

KILLS ?= 1000
SEED ?= 1

soak:
	go test -count=1 -timeout 2h -v ./internal/test/invariants -run 'KeepToTheModel$$' -kills $(KILLS) -seeds 50 -seed $(SEED)

FUZZTIME ?= 10s

# go test fuzzes one target at a time. A failing input is left in the package's testdata: commit it.
fuzz:
	set -e; grep -rEo --include='*_test.go' '^func Fuzz[A-Za-z0-9_]*' . | sed 's/:func / /' | while read -r file target; do \
		echo "$$target in $$file"; \
		go test "$$(dirname "$$file")" -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME); \
	done

OLLAMA ?= http://127.0.0.1:11434

# Needs Ollama, with a model of 8 to 16 billion parameters that can call tools.
agent-test:
	$(if $(MODEL),,$(error name the model: make agent-test MODEL=NAME))
	go test -count=1 -timeout 1h -v ./internal/test/invariants -run TestALocalModelDoesTheJob -model '$(MODEL)' -ollama '$(OLLAMA)'
