#!/usr/bin/env bash
# Checks for what cannot be installed with apt, and says how to get it.
# Usage: require.sh rust|go|python|namespaces... PYTHON names the interpreter.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

lacking() {
  printf '%s\n' "$@" >&2
  exit 1
}

require_rust() {
  local wanted found
  wanted=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
  found=$(cargo --version 2>/dev/null | cut -d ' ' -f 2) || true
  printf '%s\n' "$wanted" "${found:-0}" | sort -CV ||
    lacking "Rust $wanted or later is needed (found: ${found:-none})." \
      "Install it from https://rustup.rs, or run: rustup update stable"
  tests/install-packages.sh cc=build-essential
}

# From 1.21 on, Go fetches the version that go.mod names.
require_go() {
  go -C tests/bench version >/dev/null ||
    lacking "Go $(sed -n 's/^go //p' tests/bench/go.mod) is needed, or 1.21 or later to fetch it." \
      "Install it from https://go.dev/dl"
}

require_python() {
  local python=${PYTHON:-python3} venv
  "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
    lacking "Python 3.11 or later is needed. If $python is not that, name one: make PYTHON=python3.11"
  # Debian ships this part of the standard library as a package of its own.
  venv=$("$python" -c 'import sysconfig as s
print(s.get_path("stdlib") + "/ensurepip/__init__.py=python" + s.get_python_version() + "-venv")')
  tests/install-packages.sh "$venv"
}

require_namespaces() {
  unshare --map-root-user --net --mount --pid --fork true ||
    lacking "The tests need Linux with user namespaces. A container must be allowed to make them." \
      "On Ubuntu 24.04 and later, run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0"
}

for wanted in "$@"; do
  "require_$wanted"
done
