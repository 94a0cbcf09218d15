#!/usr/bin/env bash
# Checks that the release protocol holds as built, and fails under each weakening.
set -euo pipefail

command -v spin >/dev/null || {
  echo "make verify needs spin: apt-get install spin, or brew install spin" >&2
  exit 2
}
model=$(cd "$(dirname "$0")" && pwd)/release.pml
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# expect holds|fails DEFINES... searches every state of one variant.
expect() {
  local want=$1 got=undecided report
  shift
  spin "${@/#/-D}" -a "$model"
  "${CC:-cc}" -O1 -w -DSAFETY -DCOLLAPSE -o pan pan.c
  report=$(./pan -m1000000)
  if grep -q 'assertion violated' <<<"$report"; then
    got=fails
  elif grep -q 'errors: 0' <<<"$report" && ! grep -Eq 'depth too small|not completed|out of memory' <<<"$report"; then
    got=holds
  fi
  printf '%-32s %s after %s states\n' "$*" "$got" "$(awk '/states, stored/ { print $1 }' <<<"$report")"
  [[ $got == "$want" ]] || {
    echo "$report" >&2
    exit 1
  }
}

expect holds POOL
expect holds SERVICE
for weakening in CACHE_ALONE NO_LOCK JOIN_A_LIST FAILURE_MEANS_EMPTY; do
  expect fails POOL "$weakening"
  expect fails SERVICE "$weakening"
done
expect fails POOL TRUST_A_LATE_CACHE
expect fails POOL ONE_WATERMARK
expect fails SERVICE POOLS_ONLY_BEFORE
expect fails SERVICE POOLS_ONLY_AFTER
