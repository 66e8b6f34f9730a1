#!/usr/bin/env bash
# Compares what #[rate_limit] and #[tracing::instrument] add to a crate's compile time and binary.
# Usage: scripts/compile-cost.sh [functions, default 500] [builds of each, default 3]
# Fails if #[rate_limit] adds more than #[instrument] does to either.
set -euo pipefail
shopt -s inherit_errexit
root=$(cd "$(dirname "$0")/.." && pwd)
functions=${1:-500}
builds=${2:-3}

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
export CARGO_INCREMENTAL=0 CARGO_TARGET_DIR=$scratch/target

# Prints a program in which $2 is on every function. $1 is on one more, so that the plain program
# links the library too and the two differ only in the cost per function. Half are async.
program() {
    local signature='(user: &str, id: u64) -> Result<u64, Error>' n
    echo "${1//@/first} fn first$signature { Ok(id + user.len() as u64) }"
    for ((n = 0; n < functions; n++)); do
        echo "${2//@/$n}"
        ((n % 2 == 0)) || echo async
        echo "fn f$n$signature { Ok(id * $n + user.len() as u64) }"
    done
    echo "static CALLS: &[fn$signature] = &[first,"
    for ((n = 0; n < functions; n++)); do
        if ((n % 2 == 0)); then echo "f$n,"; else echo "|user, id| finish(std::pin::pin!(f$n(user, id))),"; fi
    done
    cat <<'RUST'
];

type Error = Box<dyn std::error::Error>;

#[inline(never)]
fn finish<T>(future: std::pin::Pin<&mut dyn Future<Output = T>>) -> T { pollster::block_on(future) }

fn main() {
    assert!(std::hint::black_box(CALLS).iter().all(|call| call("alice", 1).is_ok()));
}
RUST
}

# Each attribute has a crate of its own, since ratelimit-core turns on tracing's `log` feature,
# which makes #[instrument] larger.
crate() {
    local name=$1 dependency=$2 attribute=$3
    mkdir -p "$name/src/bin"
    cp "$root/Cargo.lock" "$name"
    printf '%s\n' '[workspace]' '[package]' "name = \"$name\"" 'edition = "2024"' \
        '[dependencies]' 'pollster = "1"' "$dependency" >"$name/Cargo.toml"
    program "$attribute" '' >"$name/src/bin/plain.rs"
    program "$attribute" "$attribute" >"$name/src/bin/annotated.rs"
}
crate instrument 'tracing = "0.1"' '#[tracing::instrument]'
crate rate_limit "ratelimit-core = { path = \"$root/ratelimit-core\" }" \
    '#[ratelimit_core::rate_limit(key = "rule@:{user}:{id}", limit = "10/s")]'

# Prints the least CPU milliseconds that rebuilding a program takes, and its stripped bytes.
measure() {
    local name=$1 bin=$2 profile=$3 TIMEFORMAT='%U %S' n
    local build=(cargo build --manifest-path "$name/Cargo.toml" --profile "$profile" --bin "$bin")
    # The first plain build compiles the dependencies, and is not timed.
    [[ $bin != plain ]] || "${build[@]}" 2>log || { cat log >&2; exit 1; }
    for ((n = 0; n < builds; n++)); do
        touch "$name/src/bin/$bin.rs"
        { time "${build[@]}" 2>log; } 2>&1 || { cat log >&2; exit 1; }
    done | awk 'NR == 1 || $1 + $2 < least { least = $1 + $2 } END { printf "%d ", least * 1000 }'
    strip -o stripped "target/${profile/dev/debug}/$bin"
    ./stripped
    wc -c <stripped
}

status=0
declare -A added_ms added_bytes
row='%-8s %-11s %9s %9s %12s %12s\n'
printf "$row" profile attribute 'plain ms' 'added ms' 'plain bytes' 'added bytes'
for profile in dev release; do
    for name in instrument rate_limit; do
        figures="$(measure $name plain $profile)"
        figures+=" $(measure $name annotated $profile)"
        read -r plain_ms plain_bytes ms bytes <<<"$figures"
        added_ms[$name]=$((ms - plain_ms))
        added_bytes[$name]=$((bytes - plain_bytes))
        printf "$row" $profile $name "$plain_ms" "${added_ms[$name]}" "$plain_bytes" "${added_bytes[$name]}"
    done
    if ((added_ms[rate_limit] > added_ms[instrument] || added_bytes[rate_limit] > added_bytes[instrument])); then
        echo "in $profile, #[rate_limit] costs more than #[instrument]" >&2
        status=1
    fi
done
exit $status
