#!/usr/bin/env bash
# Builds what the end-to-end tests install: image archives in DIR/images, and the
# released chart in DIR/released-chart. It needs no container engine.
#
#   hack/e2e/build.sh DIR
set -euo pipefail

mkdir -p "${1:?usage: hack/e2e/build.sh DIR}/images"
out=$(cd "$1" && pwd)
cd "$(dirname "$0")/../.."

# The commit that the upgrade test starts from.
released_commit=d1276965fee6951a8babbef97849c29be6d2d534

arch=$(go env GOARCH)
programs=$PWD/bin/e2e
released=${POOLWARDEN_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/poolwarden}/released/$released_commit-$arch
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# build_static MODULE OUTPUT PACKAGE... compiles as the Dockerfile does.
build_static() {
  CGO_ENABLED=0 GOOS=linux go -C "$1" build -trimpath -ldflags '-s -w' -o "$2/" "${@:3}"
}

build_released() {
  if ! git cat-file -e "$released_commit^{commit}" 2>/dev/null; then
    echo "The upgrade test needs the released commit, which this clone lacks. Fetch it with:" >&2
    echo "  git fetch --depth=1 origin $released_commit" >&2
    exit 1
  fi
  echo "Building the released commit into $released (once)" >&2
  mkdir -p "$scratch/source" "$released"
  git archive "$released_commit" | tar -x -C "$scratch/source"
  build_static "$scratch/source" "$released" ./cmd/poolwarden
  cp -R "$scratch/source/config/chart" "$released/"
  touch "$released/.complete"
}

# pack PROGRAM TAG writes the image localhost/<program>:TAG, in the format of docker save.
# Like the Dockerfile's, it holds one program and runs as user 65532.
pack() {
  local name=${1##*/} tag=$2 digest checksum=(sha256sum)
  command -v sha256sum >/dev/null || checksum=(shasum -a 256)
  tar -C "${1%/*}" -cf "$scratch/layer.tar" "$name"
  read -r digest _ < <("${checksum[@]}" "$scratch/layer.tar")
  cat >"$scratch/config.json" <<END
{
  "os": "linux",
  "architecture": "$arch",
  "config": {"User": "65532:65532", "Entrypoint": ["/$name"]},
  "rootfs": {"type": "layers", "diff_ids": ["sha256:$digest"]}
}
END
  cat >"$scratch/manifest.json" <<END
[{"RepoTags": ["localhost/$name:$tag"], "Config": "config.json", "Layers": ["layer.tar"]}]
END
  tar -C "$scratch" -cf "$out/images/$name-$tag.tar" manifest.json config.json layer.tar
}

[[ -e $released/.complete ]] || build_released
cp -R "$released/chart" "$out/released-chart"
pack "$released/poolwarden" released

build_static . "$programs" ./cmd/poolwarden ./test/e2e/cmd/...
build_static hack/tools/lwepp "$programs" sigs.k8s.io/gateway-api-inference-extension/cmd/lwepp
for name in poolwarden lwepp gateway modelserver pause; do
  pack "$programs/$name" e2e
done
