#!/usr/bin/env bash
# Prints the kubectl plugin's krew manifest, from the checksums of a release's archives.
#
#   hack/krew.sh v0.1.0 https://example.com/v0.1.0 <SHA256SUMS
set -euo pipefail

version=${1:?usage: hack/krew.sh VERSION URL <SHA256SUMS}
url=${2:?usage: hack/krew.sh VERSION URL <SHA256SUMS}

cat <<EOF
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: poolwarden
spec:
  version: $version
  homepage: https://github.com/poolwarden/poolwarden
  shortDescription: Explain why a model does not serve
  description: Shows why an InferencePool does not serve and which routes use it, judges a change before it is made, and undoes a held delete.
  platforms:
EOF

while read -r sum archive; do
  [[ $archive =~ ^(poolwarden_.+_([a-z0-9]+)_([a-z0-9]+))\.tar\.gz$ ]] || continue
  folder=${BASH_REMATCH[1]} os=${BASH_REMATCH[2]} arch=${BASH_REMATCH[3]}
  program=kubectl-poolwarden
  [[ $os != windows ]] || program+=.exe
  cat <<EOF
    - selector:
        matchLabels: {os: $os, arch: "$arch"}
      uri: $url/$archive
      sha256: "$sum"
      files:
        - {from: $folder/$program, to: .}
        - {from: $folder/LICENSE, to: .}
      bin: $program
EOF
done
