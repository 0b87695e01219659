#!/usr/bin/env bash
# Runs each fuzzer for a time, one on each core or FUZZ_JOBS at once, and fails if any finds something.
#
#   hack/fuzz.sh 1m [PATTERN]
#
# PATTERN is a regular expression for "package FuzzName". Go keeps a failing input under the package's testdata/fuzz.
set -euo pipefail
cd "$(dirname "$0")/.."
export FUZZTIME=$1 CGO_ENABLED=0

fuzz() {
	local output
	# By default Go spends up to a minute on shrinking each new input, which would be the whole run.
	if output=$(go test -vet=off -run '^$' -fuzz "^$2\$" -fuzztime "$FUZZTIME" -fuzzminimizetime 20x -parallel 1 "./$1" 2>&1); then
		echo "ok   $1 $2: $(grep -o 'execs: [0-9]*' <<<"$output" | tail -n 1)"
	else
		printf 'FAIL %s %s\n%s\n' "$1" "$2" "$output"
		return 1
	fi
}
export -f fuzz

fuzzers=$(git grep --untracked -oE '^func Fuzz[A-Za-z0-9]*' -- '*_test.go' | sed -E 's|/[^/]*:func | |' | grep -E -- "${2:-}" || true)
if [[ -z $fuzzers ]]; then
	echo "No fuzzer matches ${2:-}" >&2
	exit 2
fi
xargs -L 1 -P "${FUZZ_JOBS:-$(getconf _NPROCESSORS_ONLN)}" bash -c 'fuzz "$@"' fuzz <<<"$fuzzers"
