#!/usr/bin/env bash
# Runs every test, after installing the servers that some of them start.
set -euo pipefail
cd "$(dirname "$0")/.."

cargo test --workspace --all-features --locked "$@"
