#!/usr/bin/env bash
# Runs the interop tests against Gantry, built from this checkout, or against Apache RocketMQ.
# Further arguments go to Maven.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")"

server=${1:-gantry}
case $server in
gantry) go build -o target/gantry ../cmd/gantry ;;
apache) apache/run.sh resolve >/dev/null ;;
*)
  echo "usage: run.sh [gantry|apache] [maven argument...]" >&2
  exit 2
  ;;
esac

rm -rf ./*/target/{home,servers,surefire-reports}
exec mvn --batch-mode --no-transfer-progress --fail-at-end \
  -Dserver="$server" -Dsurefire.failIfNoSpecifiedTests=false "${@:2}" test
