#!/usr/bin/env bash
# The first process in the namespaces that cluster.sh makes. It starts Kubernetes and runs a command.
#
#   node.sh STATE RUNTIME IMAGES COMMAND [ARGUMENT...]
set -euo pipefail

if (($$ != 1)); then
  echo "hack/e2e/node.sh changes mounts and routes, and runs only through hack/e2e/cluster.sh" >&2
  exit 2
fi

here=$(cd "$(dirname "$0")" && pwd)
logs=$1/logs runtime=$2 images=$3
shift 3

# All addresses are from the ranges that are reserved for documentation.
node_ip=203.0.113.1 pod_range=192.0.2.0/24 service_range=198.51.100.0/24 api_service_ip=198.51.100.1
run=/run/cluster
triplet=$(uname -m)-linux-gnu

export PATH=$runtime/usr/sbin:$runtime/usr/bin:$runtime/sbin:$runtime/bin:$PATH
export LD_LIBRARY_PATH=$runtime/usr/lib/$triplet:$runtime/lib/$triplet
export KUBECONFIG=$run/kubeconfig E2E_KUBECONFIG=$run/kubeconfig KUBECACHEDIR=$run/cache CONTAINERD_NAMESPACE=k8s.io
unset HTTP_PROXY HTTPS_PROXY http_proxy https_proxy

# isolate_files gives the node's programs private copies of the paths that they write.
isolate_files() {
  # The kubelet needs shared mounts. unshare has cut them off from the machine's already.
  mount --make-rshared /
  for dir in /run /var/lib /var/log /usr/libexec; do
    mount -t tmpfs tmpfs $dir
  done
  mkdir -p $run/{cni,sysctl}

  mount -t sysfs -o ro sysfs /sys
  mount -t cgroup2 cgroup2 /sys/fs/cgroup
  # A cgroup with children should hold no process itself.
  mkdir /sys/fs/cgroup/system
  echo $$ >/sys/fs/cgroup/system/cgroup.procs

  # Of the kernel's settings, only those of the network belong to these namespaces.
  mount --bind /proc/sys /proc/sys
  mount --bind /proc/sys/net /proc/sys/net
  mount -o remount,bind,ro /proc/sys
  # The kubelet does not start unless it can write these, so it gets plain files.
  for setting in kernel/{panic,panic_on_oops,keys/root_maxkeys,keys/root_maxbytes} vm/{overcommit_memory,panic_on_oom}; do
    cat "/proc/sys/$setting" >"$run/sysctl/${setting##*/}"
    mount --bind "$run/sysctl/${setting##*/}" "/proc/sys/$setting"
  done
  mount --bind /dev/null /dev/kmsg
}

# make_network adds no default route, so that no packet can leave.
make_network() {
  hostname node
  ip link set lo up
  ip link add node0 up type bridge
  ip address add $node_ip/32 dev node0
  ip route add $service_range dev node0
  echo 1 >/proc/sys/net/ipv4/ip_forward
  cat >$run/cni/pods.conflist <<END
{
  "cniVersion": "1.0.0",
  "name": "pods",
  "plugins": [{"type": "ptp", "ipam": {"type": "host-local", "subnet": "$pod_range", "routes": [{"dst": "0.0.0.0/0"}]}}]
}
END
  ln -s "$runtime/usr/lib/cni" $run/cni-plugins
}

# make_credentials makes one key, for TLS and for service accounts, and one administrator.
make_credentials() {
  local token
  openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=node -addext "subjectAltName=IP:$node_ip,IP:$api_service_ip" \
    -keyout $run/tls.key -out $run/tls.crt 2>"$logs/openssl.log"
  token=$(openssl rand -hex 16)
  echo "$token,admin,admin,system:masters" >$run/tokens.csv
  install -m 600 /dev/stdin "$KUBECONFIG" <<END
apiVersion: v1
kind: Config
clusters: [{name: e2e, cluster: {server: "https://$node_ip:6443", certificate-authority: $run/tls.crt}}]
users: [{name: admin, user: {token: "$token"}}]
contexts: [{name: e2e, context: {cluster: e2e, user: admin}}]
current-context: e2e
END
}

# start PROGRAM [ARGUMENT...] runs a program in the background, and notes if it ends.
start() {
  { "$@" || true; echo "$1" >>$run/ended; } &>"$logs/$1.log" </dev/null &
}

# await COMMAND [ARGUMENT...] repeats a command until it succeeds. It gives up when a program has ended.
await() {
  local deadline=$((SECONDS + 300))
  until "$@" &>"$logs/await.log"; do
    if [[ -s $run/ended ]]; then
      xargs -I{} tail --verbose "$logs/{}.log" <$run/ended >&2
      exit 1
    elif ((SECONDS > deadline)); then
      echo "Gave up waiting for $*: $(<"$logs/await.log")" >&2
      exit 1
    fi
    sleep 0.3
  done
}

isolate_files
make_network
make_credentials

start containerd --config "$here/containerd.toml"
start etcd --data-dir $run/etcd --unsafe-no-fsync
start kube-apiserver --etcd-servers=http://127.0.0.1:2379 --advertise-address=$node_ip --service-cluster-ip-range=$service_range \
  --tls-cert-file=$run/tls.crt --tls-private-key-file=$run/tls.key --token-auth-file=$run/tokens.csv --authorization-mode=RBAC \
  --service-account-issuer=https://kubernetes.default.svc --service-account-key-file=$run/tls.key \
  --service-account-signing-key-file=$run/tls.key --kubelet-preferred-address-types=InternalIP

await ctr version
for archive in "$images"/*.tar; do
  ctr images import "$archive" >/dev/null
done

await kubectl get --raw /readyz
start kube-controller-manager --kubeconfig="$KUBECONFIG" --leader-elect=false --secure-port=0 \
  --root-ca-file=$run/tls.crt --use-service-account-credentials --kube-api-qps=200 --kube-api-burst=400
start kube-scheduler --kubeconfig="$KUBECONFIG" --leader-elect=false --secure-port=0
start kubelet --kubeconfig="$KUBECONFIG" --config="$here/kubelet.yaml" --node-ip=$node_ip

await kubectl get node node
# The zeros keep kube-proxy from changing settings that belong to the whole machine.
start kube-proxy --kubeconfig="$KUBECONFIG" --proxy-mode=nftables --cluster-cidr=$pod_range --oom-score-adj=0 \
  --conntrack-max-per-core=0 --conntrack-tcp-timeout-established=0 --conntrack-tcp-timeout-close-wait=0

await kubectl wait node/node --for=condition=Ready --timeout=5s
await kubectl get serviceaccount default
echo "The cluster was ready after $SECONDS s" >&2

# bash stays the first process, because that one has to reap the orphans.
status=0
"$@" || status=$?
((status == 0)) || cp -R /var/log/pods "$logs/"
exit $status
