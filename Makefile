export CGO_ENABLED := 0

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
BUILD_FLAGS := -trimpath -ldflags "-s -w -X main.version=$(VERSION)"
PLATFORMS := linux-amd64 linux-arm64 darwin-amd64 darwin-arm64

.PHONY: build demo install dist test lint docs screenshots bench soak fuzz interop clients agent-test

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

test:
	go test ./...

lint:
	go vet -tags interop,clients ./...
	golangci-lint run --build-tags interop,clients

# These need npm and the network, to fetch the outside clients.
interop:
	go test -tags interop -count=1 -timeout 30m -v ./internal/interop/

clients:
	go test -tags clients -count=1 -timeout 30m -v ./internal/hosts/

# Needs the DejaVu fonts.
screenshots:
	mkdir -p screenshots
	go test -count=1 ./internal/e2e -run TestEveryScreenInEveryLook -screenshots "$(CURDIR)/screenshots"
