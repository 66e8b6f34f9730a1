#!/usr/bin/env bash
# Runs every test, after installing the servers that some of them start.
set -euo pipefail
cd "$(dirname "$0")/.."

missing=()
command -v redis-server >/dev/null || missing+=(redis-server)
[[ -n ${ZOOKEEPER_CLASSPATH:-} || -e /usr/share/java/zookeeper.jar ]] || missing+=(zookeeper)

if ((${#missing[@]})); then
    if ! command -v apt-get >/dev/null; then
        cat >&2 <<END
The tests start servers that are not installed: ${missing[*]}
  redis-server  install Redis 7 or later, with redis-server on the PATH
  zookeeper     install Java and ZooKeeper 3.6 or later, then
                export ZOOKEEPER_CLASSPATH='/path/to/zookeeper/lib/*'
Plain \`cargo test\` runs the tests that need no server.
END
        exit 1
    fi
    echo "Installing ${missing[*]} with apt-get" >&2
    as_root=(env DEBIAN_FRONTEND=noninteractive)
    ((EUID == 0)) || as_root=(sudo "${as_root[@]}")
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" apt-get install -y -qq --no-install-recommends "${missing[@]}"
fi

cargo test --workspace --all-features --locked "$@"
