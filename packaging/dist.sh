#!/usr/bin/env bash
# Builds an archive for each platform, a Debian package for each Linux one, and SHA256SUMS.
# Usage, from the repository's root: dist.sh FOLDER 'OS/ARCH...' GO_FLAGS...
set -euo pipefail
umask 022
dist=$1 platforms=$2 flags=("${@:3}")

if ! SOURCE_DATE_EPOCH=$(git log -1 --format=%ct); then
	echo "A release takes its version and date from git: build it in a clone." >&2
	exit 1
fi
export SOURCE_DATE_EPOCH
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$dist" "$work/out"

for platform in $platforms; do
	export GOOS=${platform%/*} GOARCH=${platform#*/}
	case $platform in
	linux/amd64) compiler=x86_64-linux-gnu-gcc ;;
	linux/arm64) compiler=aarch64-linux-gnu-gcc ;;
	darwin/amd64 | darwin/arm64) compiler=$(go env CC) ;;
	*)
		echo "PLATFORMS has $platform; it takes linux/amd64, linux/arm64, darwin/amd64 and darwin/arm64." >&2
		exit 1
		;;
	esac
	if [ "$GOARCH" = "$(go env GOHOSTARCH)" ]; then compiler=$(go env CC); fi
	CC=$compiler packaging/release.sh "$work/release" "${flags[@]}"
	version=$(go version -m "$work/release/ctxgate" | awk '$1 == "mod" { print substr($3, 2) }')
	if [ "$GOOS" = linux ]; then packaging/deb.sh "$work/release" "$version" "$GOARCH" "$work/out"; fi

	name=ctxgate_${version}_${GOOS}_$GOARCH
	mv "$work/release" "$work/$name"
	cp -R README.md CHANGELOG.md Caddyfile.example docs "$work/$name"
	mkdir "$work/$name/examples"
	cp -R examples/config "$work/$name/examples" # Caddyfile.example names these
	tar -C "$work" --sort=name --owner=0 --group=0 --numeric-owner --mode=go=u-w --mtime="@$SOURCE_DATE_EPOCH" -c "$name" |
		gzip -n >"$work/out/$name.tar.gz"
done

(cd "$work/out" && sha256sum ctxgate_* | tee SHA256SUMS)
mv "$work"/out/* "$dist"
