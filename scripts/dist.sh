#!/bin/sh
# Usage, from the repository's root: dist.sh DIRECTORY VERSION OS/ARCH...
# The same sources and Go version give the same bytes.
set -eu

out=$1 version=$2
shift 2

tar=$(command -v gtar || command -v tar) || tar=false
if ! "$tar" --version | grep -q GNU || ! command -v sha256sum >/dev/null; then
	echo 'make dist needs GNU tar and sha256sum (packages tar or gnu-tar, and coreutils)' >&2
	exit 1
fi

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
trap 'exit 130' INT TERM

# In a checkout only tracked files ship: trying out deploy/ leaves state and secrets there.
extras='LICENSE README.md CHANGELOG.md CONTRIBUTING.md coredns-plugin/README.md docs deploy'
if [ -e .git ]; then
	git ls-files -z --error-unmatch $extras >"$stage/extras"
	epoch=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct)}
else
	find $extras -type f -print0 >"$stage/extras"
	epoch=${SOURCE_DATE_EPOCH:-946684800}
fi
"$tar" -cf "$stage/extras.tar" --null -T "$stage/extras"

for platform; do
	os=${platform%/*} arch=${platform#*/}
	name=tenantzone_${version#v}_${os}_$arch
	GOOS=$os GOARCH=$arch GOFLAGS="$(go env GOFLAGS) -trimpath" \
		"${MAKE:-make}" --no-print-directory build BIN="$stage/$name/bin" VERSION="$version" STRIP='-s -w'
	"$tar" -xf "$stage/extras.tar" -C "$stage/$name"
	"$tar" -cf "$stage/$name.tar" -C "$stage" --sort=name --mtime="@$epoch" \
		--owner=0 --group=0 --numeric-owner --mode=u+w,go-w,a+rX "$name"
	gzip -n "$stage/$name.tar"
done
(cd "$stage" && sha256sum -- *.tar.gz >checksums.txt)

mkdir -p "$out"
rm -f "$out"/tenantzone_*.tar.gz
mv "$stage"/*.tar.gz "$stage/checksums.txt" "$out"
echo "In $out:"
cat "$out/checksums.txt"
