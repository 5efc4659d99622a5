# The tags select the cgo SQLite driver. Without a C compiler, Go leaves cgo
# out and the pure-Go driver takes its place.
TAGS := sqlite_fts5,sqlite_math_functions

# The folders of bench/ that `make bench` runs. docs/performance.md explains them.
# The others need outside data. BENCH_FLAGS suits one at a time.
BENCH ?= proxy footprint commands scaling access search searchhttp sqltools contexts ledger
BENCH_FLAGS ?=

# `make fuzz` gives this long to each target in these packages.
FUZZTIME ?= 10s
FUZZ ?= ./...

# Releases leave out the databases of Caddy's ACME server, as Caddy's own do.
RELEASE_FLAGS ?= -trimpath -tags=$(TAGS),nobadger,nomysql,nopgx
PLATFORMS ?= $(shell go env GOOS)/$(shell go env GOARCH)
DIST ?= dist

.PHONY: build demo test fuzz bench release dist

build:
	go build -tags $(TAGS) -o bin/ctxgate ./cmd/ctxgate

demo: build
	go run -tags $(TAGS) ./examples/demo

test:
	go test -tags $(TAGS) ./...

fuzz:
	@folders=$$(go list -tags $(TAGS) -f '{{.Dir}}' $(FUZZ)) || exit; \
	printf '%s\n' "$$folders" | while read -r folder; do \
		for target in $$(grep -hos '^func Fuzz[A-Za-z0-9_]*' "$$folder"/*_test.go | cut -c6-); do \
			printf '\n== %s\n' $$target; \
			go test -tags $(TAGS) -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) "$$folder" || exit; \
		done; \
	done

bench: build
	@for name in $(BENCH); do \
		printf '\n== %s\n' $$name; \
		CTXGATE_BINARY=bin/ctxgate go run -tags $(TAGS) ./bench/$$name $(BENCH_FLAGS) || exit; \
	done

# The program and its licences, unpacked: what the image holds.
release:
	packaging/release.sh "$(DIST)/release" $(RELEASE_FLAGS)

# Archives, Debian packages and their checksums.
dist:
	packaging/dist.sh "$(DIST)" "$(PLATFORMS)" $(RELEASE_FLAGS)
