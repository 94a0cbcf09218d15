#!/usr/bin/env bash
# Prints the path of a program that development needs, fetching it first if it is not cached.
#
#   hack/tool.sh kube-apiserver
#
# A program comes from the first of these that has it:
#   1. $KUBEBUILDER_ASSETS
#   2. conda-forge, when micromamba is on PATH and TOOLS_FROM is not "source"
#   3. its Go module under hack/tools, if it has one
set -euo pipefail

name=${1:?usage: hack/tool.sh PROGRAM}
modules=$(cd "$(dirname "$0")/tools" && pwd)
cache=${POOLWARDEN_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/poolwarden}

kubernetes=1.34.3
conda='' module=$name flags=()
case $name in
kube-apiserver | kube-controller-manager | kubectl)
  conda=kubernetes-server=$kubernetes
  [[ $name != kubectl ]] || conda=kubernetes-client=$kubernetes
  module=kubernetes package=k8s.io/kubernetes/cmd/$name
  version=$(awk '$1 == "k8s.io/kubernetes" { print $2 }' "$modules/kubernetes/go.mod")
  flags=(-ldflags "-s -w -X k8s.io/component-base/version.gitVersion=$version")
  ;;
kube-scheduler) conda=kubernetes-server=$kubernetes module='' ;;
kubelet | kube-proxy) conda=kubernetes-node=$kubernetes module='' ;;
etcd) package=go.etcd.io/etcd/server/v3 ;; # conda-forge has 3.4, too old for streaming lists
helm) conda=kubernetes-helm=4.2.0 package=helm.sh/helm/v4/cmd/helm ;;
golangci-lint) conda=golangci-lint=2.12.2 package=github.com/golangci/golangci-lint/v2/cmd/golangci-lint ;;
controller-gen) package=sigs.k8s.io/controller-tools/cmd/controller-gen ;;
lwepp) package=sigs.k8s.io/gateway-api-inference-extension/cmd/lwepp ;;
promtool) package=github.com/prometheus/prometheus/cmd/promtool flags=(-tags remove_all_sd) ;;
*)
  echo "hack/tool.sh: unknown program $name" >&2
  exit 2
  ;;
esac

if [[ -n ${KUBEBUILDER_ASSETS:-} && -x $KUBEBUILDER_ASSETS/$name ]]; then
  echo "$KUBEBUILDER_ASSETS/$name"
  exit
fi

if [[ -n $conda && ${TOOLS_FROM:-} != source ]] && command -v micromamba >/dev/null; then
  prefix=$cache/conda/${conda/=/-}
  if [[ ! -e $prefix/.complete ]]; then
    echo "Installing $conda from conda-forge into $prefix" >&2
    rm -rf "$prefix"
    micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$conda" >&2
    touch "$prefix/.complete"
  fi
  echo "$prefix/bin/$name"
  exit
fi

if [[ -z $module ]]; then
  echo "hack/tool.sh: $name comes only from conda-forge: put micromamba on PATH, and unset TOOLS_FROM" >&2
  exit 1
fi

# The checksum of go.mod in the path makes a version bump a cache miss.
program=$cache/go/$module-$(cksum <"$modules/$module/go.mod" | cut -d' ' -f1)/$name
if [[ ! -x $program ]]; then
  echo "Building $name from hack/tools/$module into $program (once; it can take many minutes)" >&2
  mkdir -p "$(dirname "$program")"
  go -C "$modules/$module" build ${flags[@]+"${flags[@]}"} -o "$program.$$" "$package" >&2
  mv "$program.$$" "$program"
fi
echo "$program"
