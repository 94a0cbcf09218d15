#!/usr/bin/env bash
# Starts a one-node cluster with a real kubelet, runs a command beside it, and removes it.
#
#   hack/e2e/cluster.sh IMAGES COMMAND [ARGUMENT...]   IMAGES is a directory from build.sh
#   hack/e2e/cluster.sh --fetch                        only fetches the cluster's programs
#
# Cluster and command share new network, mount, PID and cgroup namespaces with no route out.
# All that is in them ends with the command, so several clusters can run side by side.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
images=${1:?usage: hack/e2e/cluster.sh IMAGES COMMAND [ARGUMENT...]}
shift

if [[ $(uname) != Linux || $EUID != 0 ]] || ! command -v apt-get >/dev/null; then
  echo "Starting a cluster takes root on Debian or Ubuntu. Elsewhere, set E2E_KUBECONFIG: see docs/testing.md." >&2
  exit 1
fi

# The control plane must be of the kubelet's version, which only conda-forge supplies.
unset KUBEBUILDER_ASSETS TOOLS_FROM
for tool in kubelet kube-proxy kube-scheduler kube-controller-manager kube-apiserver etcd kubectl helm; do
  program=$("$here/../tool.sh" $tool)
  PATH=${program%/*}:$PATH
done
runtime=$("$here/runtime.sh")
[[ $images != --fetch ]] || exit 0

hierarchy=$(findmnt --noheadings --first-only --types cgroup2 --output TARGET) || {
  echo "Starting a cluster takes a mounted cgroup2 hierarchy, with or without controllers." >&2
  exit 1
}
state=$(mktemp -d -t poolwarden-e2e.XXXXXX)
cgroup=$hierarchy/${state##*/}

remove() {
  [[ -z $(jobs -pr) ]] || kill -KILL "$namespaces"
  # A cgroup can be removed only once the kernel has ended all of its processes.
  while grep -qs 'populated 1' "$cgroup/cgroup.events"; do sleep 0.1; done
  [[ ! -d $cgroup ]] || find "$cgroup" -depth -type d -delete
  rm -rf "$state"
}
trap remove EXIT
mkdir "$cgroup" "$state/logs"

# It runs in the background, because bash handles no signal while it waits for a foreground command.
(
  echo $BASHPID >"$cgroup/cgroup.procs"
  exec setpriv --pdeathsig KILL \
    unshare --net --mount --pid --ipc --uts --cgroup --mount-proc --fork --kill-child \
    "$here/node.sh" "$state" "$runtime" "$images" "$@"
) <&0 &
namespaces=$!

status=0
wait $namespaces || status=$?
if ((status != 0)); then
  logs=$(cd "$here/../.." && pwd)/bin/_artifacts/${state##*/}
  mkdir -p "${logs%/*}"
  mv "$state/logs" "$logs"
  echo "The logs of the cluster are in $logs" >&2
fi
exit $status
