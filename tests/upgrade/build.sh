#!/usr/bin/env bash
# Builds the binary of an earlier git revision under .deps, once, and prints its path.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."

revision="$(git rev-parse --verify "${1:?name the revision to upgrade from, as in FROM=HEAD~1}^{commit}")"
binary="$PWD/.deps/releases/$revision/carril"
if [[ ! -x $binary ]]; then
  tree="$(mktemp -d)"
  trap 'rm -rf "$tree"' EXIT
  git archive "$revision" | tar -x -C "$tree"
  (cd "$tree" && CARGO_TARGET_DIR=target cargo build --locked -p carril)
  install -D "$tree/target/debug/carril" "$binary"
fi
echo "$binary"
