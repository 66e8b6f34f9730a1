#!/usr/bin/env bash
# Runs the memory store's unsafe code under every interleaving of a few threads.
set -euo pipefail
cd "$(dirname "$0")/.."

# The flag rebuilds every dependency, so it gets a directory of its own.
RUSTFLAGS="--cfg ratelimit_loom" cargo test --package ratelimit-core --lib --locked --target-dir target/loom ::models:: "$@"
