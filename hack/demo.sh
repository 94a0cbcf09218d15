#!/usr/bin/env bash
# Plays poolwarden's story with kubectl on a local control plane, and fails if any step turns out otherwise.
set -euo pipefail
cd "$(dirname "$0")/.."

echo "Building poolwarden (the first time takes a few minutes)..."
go build -o bin/ ./cmd/... ./hack/playground
PLAYGROUND_DIR=$(mktemp -d)
export PLAYGROUND_DIR KUBECONFIG=$PLAYGROUND_DIR/kubeconfig PATH=$PLAYGROUND_DIR:$PWD/bin:$PATH
trap 'bin/playground down' EXIT
bin/playground up | sed -n 1p

say() { printf '\n# %s\n' "$*"; }

# step ok|fails PATTERN COMMAND... shows a command, runs it, and checks its status and its output.
step() {
  local want=$1 pattern=$2 got=ok output
  shift 2
  printf '$ %s\n' "$*"
  output=$("$@" 2>&1) || got=fails
  echo "$output"
  if [[ $got != "$want" ]] || ! grep -Eq -- "$pattern" <<<"$output"; then
    echo "demo: that should have been '$want', with output that matches '$pattern'" >&2
    exit 1
  fi
}

await() { kubectl wait --timeout=60s "$@" >/dev/null; }

say "A picker Service, a pool, and a route that uses the pool."
step ok 'chat created' kubectl apply -f config/samples/picker-service.yaml -f config/samples/pool.yaml -f config/samples/route.yaml
await --for=create poolusage/llama
await --for=condition=InUse poolusage/llama service/llama-epp
step ok 'llama +refuse +True +1 +False' kubectl get poolusages

say "A wrong delete is refused, and traffic is untouched."
step fails 'HTTPRoute default/chat' kubectl delete inferencepool llama
await --for=condition=DeletionBlocked poolusage/llama
step ok 'llama +refuse +True +1 +True' kubectl get poolusages

say "A mistyped reference is pointed out."
step ok 'Write \{group: inference.networking.k8s.io' kubectl apply -f config/samples/mistyped-route.yaml

say "In hold mode the delete is admitted, and the pool stays while it is in use."
step ok annotated kubectl annotate inferencepool llama poolwarden.dev/protection=hold
step ok 'is held until' kubectl delete inferencepool llama --wait=false
await --for=jsonpath='{.status.conditions[?(@.type=="DeletionBlocked")].reason}'=Held poolusage/llama
step ok 'httproute/chat' kubectl poolwarden why inferencepool/llama

say "The pool goes with its last route."
step ok deleted kubectl delete -f config/samples/route.yaml
await --for=delete inferencepool/llama poolusage/llama
step ok 'No resources found' kubectl get inferencepools,poolusages

say "Every step turned out as described."
