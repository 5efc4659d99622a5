#!/usr/bin/env bash
# Builds the program for $GOOS/$GOARCH into a folder, with the licences of all that it links.
# Usage, from the repository's root: release.sh FOLDER GO_FLAGS...
set -euo pipefail
shopt -s nullglob nocaseglob
umask 022
out=$1 flags=("${@:2}")

# With cgo required, a missing C compiler is an error and not a slower program.
if [ "$(go env GOOS)" = linux ]; then export CGO_ENABLED=1; fi

# notices prints a folder's licence files under a title.
notices() {
	local title=$1 file files=("$2"/{licen[sc]e,copying,notice,patents}*)
	if [ ${#files[@]} = 0 ]; then
		echo "$title has no licence file in $2" >&2
		return 1
	fi
	for file in "${files[@]}"; do
		printf '\n\n==== %s: %s\n\n' "$title" "${file##*/}"
		find "$file" -type f -exec cat {} +
	done
}

third_party() {
	local path version folder
	echo "ctxgate includes the following works, under these terms."
	printf '\n\n==== The table of simplified Chinese characters\n\n'
	cat ftsindex/analysis/simplified.LICENSE
	notices Go "$(go env GOROOT)"
	go list "${flags[@]}" -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}} {{.Dir}}{{end}}{{end}}' ./cmd/ctxgate |
		LC_ALL=C sort -u | while read -r path version folder; do notices "$path $version" "$folder"; done
}

mkdir -p "$out"
# Go records the version: the commit's tag, or else its date and hash.
go build "${flags[@]}" -buildvcs=true -ldflags='-s -w' -o "$out/ctxgate" ./cmd/ctxgate
third_party >"$out/THIRD-PARTY-LICENSES"
for file in licen[sc]e*; do install -m 644 "$file" "$out"; done
