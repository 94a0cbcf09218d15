#!/usr/bin/env bash
# Prints a directory that holds containerd, runc, the CNI plugins, nft and ip, fetching
# them first if they are not cached. The distribution's packages are unpacked, not installed.
set -euo pipefail

packages=(containerd runc containernetworking-plugins nftables iproute2)
cache=${POOLWARDEN_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/poolwarden}
root=$cache/runtime/$({ echo "${packages[*]}" && cat /etc/os-release; } | cksum | cut -d' ' -f1)

if [[ ! -d $root ]]; then
  echo "Unpacking ${packages[*]} into $root" >&2
  mkdir -p "$cache/runtime"
  work=$(mktemp -d) unpacked=$(mktemp -d "$root.XXXXXX")
  trap 'rm -rf "$work" "$unpacked"' EXIT
  chmod 755 "$work" # apt downloads as an unprivileged user
  mkdir -p "$work"/{lists,archives}/partial
  # With lists and archives of its own, apt leaves the machine's as they are.
  apt=(apt-get -qq -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work" -o Debug::NoLocking=true)
  "${apt[@]}" update >&2
  # This also downloads the libraries that the machine lacks.
  "${apt[@]}" install --download-only --reinstall --no-install-recommends "${packages[@]}" >&2
  for package in "$work"/archives/*.deb; do
    dpkg --extract "$package" "$unpacked"
  done
  # Another run may have finished first, and its copy is as good.
  mv -T "$unpacked" "$root" || [[ -d $root ]]
fi
echo "$root"
