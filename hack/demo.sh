#!/usr/bin/env bash
# Plays poolwarden's story with kubectl on a local control plane, and fails if any step turns out otherwise.
set -euo pipefail
cd "$(dirname "$0")/.."

echo "Building poolwarden (the first time takes a few minutes)..."
go build -o bin/ ./cmd/... ./hack/playground
PLAYGROUND_DIR=$(mktemp -d)
export PLAYGROUND_DIR KUBECONFIG=$PLAYGROUND_DIR/kubeconfig PATH=$PLAYGROUND_DIR:$PWD/bin:$PATH
trap 'bin/playground down' EXIT
bin/playground up --default-protection=strict | sed -n 1p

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

# No kubelet runs here, so the demo reports a Deployment ready in its place.
ready() { kubectl patch "deployment/$1" --subresource=status --type=merge -p '{"status":{"replicas":1,"readyReplicas":1}}' >/dev/null; }
serving() { await --for=jsonpath='{.status.conditions[?(@.type=="Serving")].reason}'="$1" poolusage/llama; }

say "A model: its servers, its picker, a pool, a Gateway and a route."
step ok 'rolebinding.*created' kubectl apply -k config/samples/picker
step ok 'chat created' kubectl apply -f config/samples/model-servers.yaml -f config/samples/pool.yaml -f config/samples/gateway.yaml -f config/samples/route.yaml
ready llama
ready llama-epp
await --for=create poolusage/llama
await --for=condition=InUse poolusage/llama service/llama-epp
serving NoProblemFound
# The API server takes a moment to start asking about a new path.
for _ in {1..100}; do
  kubectl delete deployment llama --dry-run=server &>/dev/null || break
  sleep 0.1
done
step ok 'llama +strict +True +1 +False' kubectl get poolusages

say "No single command takes the model offline."
step fails 'without a ready model server' kubectl delete deployment llama
step fails 'right to read' kubectl delete rolebinding llama-epp
step fails 'HTTPRoute default/chat' kubectl delete inferencepool llama

say "An edit is quick to undo, so it draws a warning, and the cause is named."
step ok 'which has app=llama' kubectl patch inferencepool llama --type=merge -p '{"spec":{"selector":{"matchLabels":{"app":"lama"}}}}'
serving SelectorMatchesNothing
step ok 'SelectorMatchesNothing' kubectl poolwarden why httproute/chat
step ok configured kubectl apply -f config/samples/pool.yaml
serving NoProblemFound

say "A mistyped reference is pointed out."
step ok 'Write \{group: inference.networking.k8s.io' kubectl apply -f config/samples/mistyped-route.yaml

say "In hold mode the delete is admitted, and the pool stays while it is in use."
step ok annotated kubectl annotate inferencepool llama poolwarden.dev/protection=hold
step ok 'is held until' kubectl delete inferencepool llama --wait=false
await --for=jsonpath='{.status.conditions[?(@.type=="DeletionBlocked")].reason}'=Held poolusage/llama
step ok 'httproute/chat' kubectl poolwarden why inferencepool/llama

say "To remove the route retires the model: the pool goes, and the rest may follow."
step ok deleted kubectl delete -f config/samples/route.yaml
await --for=delete inferencepool/llama poolusage/llama
step ok deleted kubectl delete deployment llama llama-epp
step ok 'No resources found' kubectl get inferencepools,poolusages

say "Every step turned out as described."
