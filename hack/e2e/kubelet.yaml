# The kubelet of the cluster that node.sh starts.
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration

# The node may have no cgroup controllers, so it enforces no limits and evicts nothing.
cgroupsPerQOS: false
enforceNodeAllocatable: []
evictionHard: {memory.available: "0%"}
localStorageCapacityIsolation: false
failSwapOn: false
oomScoreAdj: 0

# An image that is collected cannot be pulled again.
imageGCHighThresholdPercent: 100

# kube-proxy uses nftables.
makeIPTablesUtilChains: false

# No DNS server answers at this address, but with none the kubelet would warn about every Pod.
clusterDNS: [198.51.100.10]
resolvConf: ""

# Nothing outside the cluster's network namespace can connect.
authentication:
  anonymous: {enabled: true}
  webhook: {enabled: false}
authorization: {mode: AlwaysAllow}
