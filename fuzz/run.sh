#!/usr/bin/env bash
# Fuzzes the parsers, on stable Rust. It needs `cargo install cargo-fuzz` and a C++ compiler.
# Usage: fuzz/run.sh [seconds for each target, default 60] [targets, default all]
set -euo pipefail
cd "$(dirname "$0")"
seconds=${1:-60}
targets=("${@:2}")
((${#targets[@]})) || mapfile -t targets < <(cargo fuzz list --fuzz-dir .)

# The versions that the workspace is tested with.
[[ Cargo.lock -nt ../Cargo.lock ]] || cp ../Cargo.lock .
for target in "${targets[@]}"; do
    mkdir -p "corpus/$target"
    # Each line of a seed file is one input, with printf's escapes.
    while IFS= read -r seed; do
        printf '%b' "$seed" >"corpus/$target/seed-$(cksum <<<"$seed" | tr ' ' -)"
    done <"seeds/$target"
    # The parsers have no unsafe code, so overflow checks and assertions are what find faults.
    cargo fuzz run --fuzz-dir . --sanitizer none --codegen-units 16 "$target" -- \
        -max_total_time="$seconds" -max_len=512 -timeout=10
done
