#!/bin/sh
# Usage: fuzz.sh DURATION MODULE...
# Runs every fuzz target in turn, since `go test -fuzz` takes only one.
set -eu

duration=$1
shift
for module; do
	# A package's names come first, then the line "ok <package>".
	listing=$(go test -C "$module" -list '^Fuzz' ./...) || { echo "$listing" >&2; exit 1; }
	echo "$listing" |
		awk '/^Fuzz/ { names[n++] = $1 } $1 == "ok" { for (i = 0; i < n; i++) print $2, names[i]; n = 0 }' |
		while read -r package target; do
			echo "== $target in $package"
			go test -C "$module" -run '^$' -fuzz "^$target\$" -fuzztime "$duration" "$package"
		done
done
