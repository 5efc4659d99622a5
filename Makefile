# The tags select the cgo SQLite driver. Without a C compiler, Go leaves cgo
# out and the pure-Go driver takes its place.
TAGS := sqlite_fts5,sqlite_math_functions

# The folders of bench/ that `make bench` runs. docs/performance.md explains them.
BENCH ?= proxy access search searchhttp sqltools contexts ledger

# Releases leave out the databases of Caddy's ACME server, as Caddy's own do.
RELEASE_FLAGS ?= -trimpath -tags=$(TAGS),nobadger,nomysql,nopgx
PLATFORMS ?= $(shell go env GOOS)/$(shell go env GOARCH)
DIST ?= dist

.PHONY: build demo test bench release dist

build:
	go build -tags $(TAGS) -o bin/ctxgate ./cmd/ctxgate

demo: build
	go run -tags $(TAGS) ./examples/demo

test:
	go test -tags $(TAGS) ./...

bench: build
	@for name in $(BENCH); do \
		printf '\n== %s\n' $$name; \
		CTXGATE_BINARY=bin/ctxgate go run -tags $(TAGS) ./bench/$$name || exit; \
	done

# The program and its licences, unpacked: what the image holds.
release:
	packaging/release.sh "$(DIST)/release" $(RELEASE_FLAGS)

# Archives, Debian packages and their checksums.
dist:
	packaging/dist.sh "$(DIST)" "$(PLATFORMS)" $(RELEASE_FLAGS)
