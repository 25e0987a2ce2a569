#!/usr/bin/env bash
# Runs a command, and fails if it does or if any race-built program below it reports a race. A test does not see the
# report of a server that it starts, so all reports go to files.
# Usage: race.sh COMMAND [ARGUMENT...]
set -uo pipefail

reports=$(mktemp -d) || exit
trap 'rm -rf "$reports"' EXIT
chmod 1777 "$reports" # some servers run as another user

GORACE="log_path=$reports/race atexit_sleep_ms=0" "$@"
status=$?
for report in "$reports"/race.*; do
	[ -e "$report" ] || break
	cat "$report" >&2
	status=1
done
exit $status
