#!/usr/bin/env bash
# Fuzzes the named targets, or all of them, for FUZZ_SECONDS each (default 60).
# A failing input is saved under tests/fuzz/artifacts/.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
tools=$here/../../.deps/cargo-fuzz
export PATH=$tools/bin:$PATH

if ! rustup run nightly rustc --version >/dev/null 2>&1; then
    rustup toolchain install nightly --profile minimal
fi
if ! command -v cargo-fuzz >/dev/null; then
    cargo install cargo-fuzz --version '^0.13' --locked --root "$tools"
fi

targets=("$@")
if [[ $# -eq 0 ]]; then
    for source in "$here"/targets/*.rs; do
        targets+=("$(basename "$source" .rs)")
    done
fi

# A backtrace in each decoder error would be slow, and would count against the allocation caps.
export RUST_LIB_BACKTRACE=0

for target in "${targets[@]}"; do
    echo "Fuzzing $target"
    # The limit on one allocation leaves room for the largest zstd window, 128 MiB.
    cargo +nightly fuzz run --fuzz-dir "$here" "$target" -- \
        -max_total_time="${FUZZ_SECONDS:-60}" -timeout=10 -malloc_limit_mb=160
done
