#!/usr/bin/env bash
# Uses the crates as their users will: packaged, from a git URL, installed, and with each feature alone.
# It takes the working tree as it is, committed or not, and publishes nothing.
set -euo pipefail
shopt -s inherit_errexit
cd "$(dirname "$0")/.."
root=$PWD
crates=(ratelimit-policy ratelimit-macros ratelimit-core ratelimit-cli)

echo "== Each feature alone"
for feature in '' $(sed -n '/^\[features\]/,/^$/s/ = \[.*//p' ratelimit-core/Cargo.toml); do
    echo "${feature:-none}"
    cargo clippy --quiet --locked --package ratelimit-core --features "$feature" -- -D warnings
done

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$root/target}/packages CARGO_PROFILE_DEV_DEBUG=false CARGO_INCREMENTAL=0

# Makes a crate in $1 that depends on ratelimit-core as $2 says, and on nothing else.
new_app() {
    mkdir -p "$1/src"
    printf '%s\n' '[package]' 'name = "app"' 'edition = "2024"' '[dependencies]' "ratelimit-core = $2" >"$1/Cargo.toml"
    cat >"$1/src/main.rs" <<'RUST'
use ratelimit_core::{Limiter, RateLimited, key, rate_limit};

#[rate_limit(key = "search:{user}", limit = "2/h")]
fn search(user: &str) -> Result<(), RateLimited> {
    Ok(())
}

#[rate_limit(key = "qr_by_user:{user}", limit = "1,3600,1", callback = |_| -998)]
#[rate_limit(key = "qr_by_ip:{ip}", callback = |_| -999)]
fn qr_code(user: u64, ip: &str) -> i32 {
    0
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    Limiter::builder().policy("qr_by_ip", "2/h").build()?.install()?;
    assert_eq!(["alice", "alice", "alice", "bob"].map(|user| search(user).is_ok()), [true, true, false, true]);
    assert_eq!([1, 1, 2, 3].map(|user| qr_code(user, "203.0.113.7")), [0, -998, 0, -999]);
    assert!(Limiter::current().reset(key!("search:alice"))?);
    search("alice")?;
    println!("the limits hold");
    Ok(())
}
RUST
}

echo "== cargo package"
# Each package is built below, from its archive.
cargo package --quiet --locked --allow-dirty --no-verify "${crates[@]/#/--package=}"
version=$(cargo pkgid --package ratelimit-core | sed 's/.*[#@]//')
mkdir "$scratch/packaged"
cd "$scratch/packaged"
printf '%s\n' '[workspace]' 'members = ["app", "ratelimit-*"]' 'resolver = "3"' '[patch.crates-io]' >Cargo.toml
for crate in "${crates[@]}"; do
    # With the archive's fixed dates, cargo would take an earlier run's build as fresh.
    tar -xmf "$CARGO_TARGET_DIR/package/$crate-$version.crate"
    mv "$crate-$version" "$crate"
    for file in README.md LICENSE-APACHE LICENSE-MIT; do cmp "$root/$file" "$crate/$file"; done
    [[ $crate == ratelimit-cli ]] || echo "$crate = { path = \"$crate\" }" >>Cargo.toml
done

echo "== A new crate on the packages"
new_app app "\"$version\""
cp "$root/Cargo.lock" .
cargo run --quiet --package app

echo "== cargo install"
cargo install --quiet --locked --debug --root "$scratch/installed" --path ratelimit-cli
echo 'login = "5/min lockout 15min"' >limits.toml
"$scratch/installed/bin/ratelimitctl" check limits.toml | grep 'Valid: 1 rule'

echo "== A new crate on a git URL"
# Its place and dates are fixed, so that cargo's cache gains nothing from a run on the same files.
repository=$CARGO_TARGET_DIR/repository.git
rm -rf "$repository"
git init --quiet --bare "$repository"
snapshot=(git -C "$root" --git-dir "$repository" --work-tree "$root" -c user.name=packages.sh -c user.email=)
"${snapshot[@]}" add --all
GIT_AUTHOR_DATE='@0 +0000' GIT_COMMITTER_DATE='@0 +0000' "${snapshot[@]}" commit --quiet --no-gpg-sign --no-verify --message snapshot
new_app "$scratch/from-git" "{ git = \"file://$repository\" }"
cd "$scratch/from-git"
cp "$root/Cargo.lock" .
cargo run --quiet
