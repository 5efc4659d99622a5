#!/usr/bin/env bash
# Packs what release.sh built as a Debian package. dist.sh calls it.
# Usage: deb.sh RELEASE_FOLDER VERSION ARCH OUTPUT_FOLDER
set -euo pipefail
release=$1 arch=$3 out=$4
version=$(sed 's/-/~/; s/-/./g' <<<"$2") # ~ sorts a prerelease before its release
maintainer=${MAINTAINER:-$(git log -1 --format='%cn <%ce>')}
root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
chmod 755 "$root"
doc=$root/usr/share/doc/ctxgate

install -D "$release/ctxgate" "$root/usr/bin/ctxgate"
install -Dm 644 -t "$root/etc/ctxgate" packaging/debian/Caddyfile packaging/skills.yaml
install -Dm 644 -t "$root/lib/systemd/system" packaging/debian/ctxgate.service
install -Dm 644 packaging/debian/sysusers "$root/usr/lib/sysusers.d/ctxgate.conf"
install -Dm 644 packaging/debian/lintian-overrides "$root/usr/share/lintian/overrides/ctxgate"
gzip -9n <packaging/debian/ctxgate.1 | install -Dm 644 /dev/stdin "$root/usr/share/man/man1/ctxgate.1.gz"
install -Dm 644 -t "$doc" README.md CHANGELOG.md Caddyfile.example
install -Dm 644 -t "$doc/docs" docs/*.*
find "$release" -type f ! -name ctxgate -print0 | LC_ALL=C sort -z | xargs -0 cat >"$doc/copyright"
printf 'ctxgate (%s) unstable; urgency=medium\n\n  * Build of commit %s.\n\n -- %s  %s\n' \
	"$version" "$(git rev-parse HEAD)" "$maintainer" "$(date -Ru -d "@$SOURCE_DATE_EPOCH")" | gzip -9n >"$doc/changelog.gz"

size=$(du -sk --apparent-size "$root" | cut -f1)
glibc=$(readelf -V "$release/ctxgate" | grep -oP 'GLIBC_\K[0-9.]+' | sort -V | tail -1)
install -D -t "$root/DEBIAN" packaging/debian/{postinst,prerm,postrm}
(cd "$root" && find etc -type f -printf '/%p\n' | LC_ALL=C sort >DEBIAN/conffiles)
(cd "$root" && find lib usr -type f -print0 | LC_ALL=C sort -z | xargs -0 md5sum >DEBIAN/md5sums)
cat >"$root/DEBIAN/control" <<CONTROL
Package: ctxgate
Version: $version
Architecture: $arch
Maintainer: $maintainer
Installed-Size: $size
Depends: libc6 (>= $glibc), ca-certificates, systemd | systemd-standalone-sysusers
Section: web
Priority: optional
Description: gateway between AI agents and their MCP tools
 ctxgate makes sure that every tool call carries the right context: the model
 never chooses the tenant, a tool never runs without the fields it declared,
 and a search sees only the caller's documents. It is built on Caddy.
CONTROL
dpkg-deb --root-owner-group -Zgzip -z6 --build "$root" "$out" >/dev/null
