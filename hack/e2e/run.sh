#!/usr/bin/env bash
# Builds the images and runs the end-to-end tests, on the cluster of $E2E_KUBECONFIG
# or else on one of its own. The arguments go to the test binary.
#
#   hack/e2e/run.sh -test.run Upgrade
set -euo pipefail
cd "$(dirname "$0")/../.."

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# The cluster has no route out, so everything is fetched and compiled before it starts.
[[ -n ${E2E_KUBECONFIG:-} ]] || hack/e2e/cluster.sh --fetch
go mod download
hack/e2e/build.sh "$work"
go test -c -tags e2e -o "$work/e2e.test" ./test/e2e
go build -o bin/ ./cmd/kubectl-poolwarden

export PATH=$PWD/bin:$PATH E2E_RELEASED_CHART=$work/released-chart
# The tests mostly wait, so more of them run at once than there are cores.
tests=("$work/e2e.test" -test.v -test.parallel 4 -test.timeout 20m "$@")

if [[ -z ${E2E_KUBECONFIG:-} ]]; then
  hack/e2e/cluster.sh "$work/images" "${tests[@]}"
  exit
fi

read -ra load <<<"${E2E_LOAD_IMAGE:-kind load image-archive}"
for archive in "$work"/images/*.tar; do
  "${load[@]}" "$archive"
done
"${tests[@]}"
