#!/usr/bin/env bash
# Usage: scripts/soak.sh [minutes]    (default 10; needs Linux and redis-server)
#
# Runs three replicas under load on loopback while policies change, Redis restarts and new keys
# pour in. Fails if a limit was exceeded or memory grew.
set -euo pipefail
cd "$(dirname "$0")/.."

exec cargo run --release --locked --features file,redis --example soak -- "${1:-10}"
