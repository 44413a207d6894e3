#!/usr/bin/env bash
# Unpacks Debian's Prometheus into .deps/prometheus and prints the folder of its programs.
# Installing the package would start a service, and add a user for it.
set -euo pipefail

dest=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)/.deps/prometheus

# Staged, so that an interrupted download never passes for an installation.
fetch() {
  echo "Fetching Prometheus into $dest/bin" >&2
  rm -rf "$dest/staging"
  mkdir "$dest/staging"
  cd "$dest/staging"
  if ! unpack prometheus; then
    local apt=(apt-get -qq update)
    ((EUID == 0)) || apt=(sudo "${apt[@]}")
    "${apt[@]}" >&2
    unpack prometheus
  fi
  # From Debian 13 on, it is a package of its own.
  [[ -x usr/bin/promtool ]] || unpack promtool
  mv usr/bin "$dest/bin"
  rm -rf "$dest/staging"
}

unpack() {
  apt-get -qq -o "APT::Sandbox::User=$(id -un)" download "$1" >&2 && dpkg-deb --extract "$1"_*.deb .
}

mkdir -p "$dest"
exec 9>"$dest/lock"
flock 9
if [[ ! -d $dest/bin ]]; then
  if ! command -v apt-get >/dev/null; then
    echo "The tests need prometheus and promtool: put them in $dest/bin and try again." >&2
    exit 1
  fi
  fetch
fi
echo "$dest/bin"
