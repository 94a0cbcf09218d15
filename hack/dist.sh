#!/usr/bin/env bash
# Builds a release into dist: an archive for each platform, install.yaml, the chart, a krew manifest, and checksums.
#
#   VERSION=v0.1.0 IMAGE=example.com/poolwarden:v0.1.0 hack/dist.sh
#
# PLATFORMS narrows the list of platforms. DOWNLOAD_URL says where the archives will be published.
set -euo pipefail
cd "$(dirname "$0")/.."

version=${VERSION:?set VERSION, or run make dist}
image=${IMAGE:?set IMAGE, or run make dist}
platforms=${PLATFORMS:-linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64}
download_url=${DOWNLOAD_URL:-https://github.com/poolwarden/poolwarden/releases/download/$version}

repository=${image%:*} tag=${image##*:}
if [[ $image != *:* || $tag == */* || $image == *@* ]]; then
  echo "hack/dist.sh: IMAGE must be REPOSITORY:TAG, not $image" >&2
  exit 2
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
out=$work/dist
mkdir "$out"

# A chart and a krew plugin need a semantic version, and a commit with no tag before it has none.
chart_version=${version#v}
[[ $chart_version =~ ^[0-9]+\.[0-9]+\.[0-9]+ ]] || chart_version=0.0.0-g$version

cp -R config "$work/config"
sed "s|^  repository: poolwarden\$|  repository: $repository|" config/chart/values.yaml >"$work/config/chart/values.yaml"
"$(hack/tool.sh helm)" package "$work/config/chart" --version "$chart_version" --app-version "$tag" --destination "$out" >/dev/null

cat >"$work/kustomization.yaml" <<END
resources: [config/default]
images: [{name: poolwarden, newName: "$repository", newTag: "$tag"}]
END
"$(hack/tool.sh kubectl)" kustomize "$work" >"$out/install.yaml"

for platform in $platforms; do
  os=${platform%/*} arch=${platform#*/}
  name=poolwarden_${version}_${os}_$arch
  programs=(./cmd/kubectl-poolwarden)
  [[ $os == windows ]] || programs+=(./cmd/poolwarden)

  echo "Building $name" >&2
  CGO_ENABLED=0 GOOS=$os GOARCH=$arch go build -trimpath -o "$work/$name/" \
    -ldflags "-s -w -X github.com/poolwarden/poolwarden/internal/version.release=$version" "${programs[@]}"
  cp LICENSE "$work/$name/"
  tar -C "$work" -czf "$out/$name.tar.gz" "$name"
done

checksum=(sha256sum)
command -v sha256sum >/dev/null || checksum=(shasum -a 256)
(cd "$out" && "${checksum[@]}" -- *.tar.gz) | hack/krew.sh "v$chart_version" "$download_url" >"$out/poolwarden.yaml"
(cd "$out" && "${checksum[@]}" -- *) >"$work/SHA256SUMS"
mv "$work/SHA256SUMS" "$out/"

rm -rf dist
mv "$out" dist
ls dist
