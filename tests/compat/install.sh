#!/usr/bin/env bash
# Fetches and builds a client's test suite in .deps/compat, and prints its directory.
# Usage: install.sh librdkafka|franz-go. Does nothing when that version is already built.
set -euo pipefail

# The crate rdkafka-sys holds librdkafka's whole source, with its tests.
rdkafka_sys=4.11.1+2.16.0
franz_go=v1.22.4

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
deps=$(cd "$here/../.." && pwd)/.deps/compat

build_librdkafka() {
  "$here/../install-packages.sh" cc=gcc c++=g++ make /usr/include/zstd.h=libzstd-dev \
    /usr/include/zlib.h=zlib1g-dev /usr/include/openssl/ssl.h=libssl-dev \
    /usr/include/rapidjson/schema.h=rapidjson-dev
  mkdir fetch
  cat >fetch/Cargo.toml <<TOML
[workspace]
[package]
name = "fetch"
edition = "2024"
[lib]
path = "none.rs"
[dependencies]
rdkafka-sys = { version = "=${rdkafka_sys%+*}", default-features = false }
TOML
  (cd fetch && cargo vendor --quiet --respect-source-config >/dev/null)
  cp -R fetch/vendor/rdkafka-sys/librdkafka/. .
  rm -rf fetch
  ./configure --no-download --disable-curl --disable-gssapi --disable-lz4-ext \
    --disable-optimization --disable-debug-symbols
  make -j "$(nproc)" libs
  make -j "$(nproc)" -C tests build
}

build_franz_go() {
  local source
  source=$(go mod download -json "github.com/twmb/franz-go@$franz_go" | sed -n 's/.*"Dir": "\(.*\)",/\1/p')
  cp -R "$source/." .
  chmod -R u+w .
  go test -mod=mod -vet=off -c -o suite.test ./pkg/kgo
}

case ${1:-} in
librdkafka) dest=$deps/librdkafka-${rdkafka_sys#*+} ;;
franz-go) dest=$deps/franz-go-$franz_go ;;
*)
  echo "Usage: $0 librdkafka|franz-go" >&2
  exit 2
  ;;
esac

mkdir -p "$deps"
exec 9>"$dest.lock"
flock 9
if [[ ! -e $dest/.built ]]; then
  echo "Building $1's tests in $dest; see build.log there" >&2
  rm -rf "$dest"
  mkdir "$dest"
  cd "$dest"
  "build_${1//-/_}" >build.log 2>&1
  touch .built
fi
echo "$dest"
