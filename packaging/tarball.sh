#!/usr/bin/env bash
# Usage: tarball.sh BINARY FOLDER
# Writes carril-VERSION-linux-ARCH.tar.gz and its checksum into FOLDER. The same files give the same bytes.
set -euo pipefail

binary=$(realpath "$1")
mkdir -p "$2"
folder=$(realpath "$2")
cd "$(dirname "${BASH_SOURCE[0]}")/.."

version=$("$binary" --version)
name=carril-${version#carril }-linux-$(uname -m)
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

mkdir -p "$stage/$name/completions"
cp "$binary" "$stage/$name/carril"
# Only what git tracks, so that no secret made in config/ is shipped.
git ls-files -z LICENSE README.md config docs | xargs -0 cp --parents --target-directory "$stage/$name"
"$binary" completions bash >"$stage/$name/completions/carril.bash"
"$binary" completions fish >"$stage/$name/completions/carril.fish"
"$binary" completions zsh >"$stage/$name/completions/_carril"

tar --create --directory "$stage" --sort=name --owner=0 --group=0 --numeric-owner --mode=u+rw,go=rX \
  --mtime="@$(git log -1 --format=%ct)" "$name" | gzip -9 --no-name >"$folder/$name.tar.gz"
(cd "$folder" && sha256sum "$name.tar.gz" >"$name.tar.gz.sha256")
echo "$folder/$name.tar.gz"
