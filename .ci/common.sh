# shellcheck shell=bash
# What .ci/run and .ci/long share.

# With the flags of a release, the tests, the linter and the packages share one build of each dependency.
GOFLAGS="$(go env GOFLAGS) -trimpath"
export GOFLAGS CGO_ENABLED=0

# step NAME COMMAND... runs a command, and says how long it took.
step() {
  local name=$1 began=$SECONDS
  shift
  echo "==> $name"
  "$@"
  echo "<== $name: $((SECONDS - began)) s"
}

# side_by_side WAITING COMPUTING runs two commands at once, and fails if either does. The second has a low priority,
# so that it makes no test of the first miss a deadline. The first's output comes last.
side_by_side() (
  output=$(mktemp)
  (trap - INT && "$1") >"$output" 2>&1 &
  waiting=$!
  trap 'wait; cat "$output"; rm "$output"' EXIT
  renice -n 10 -p "$BASHPID" >/dev/null
  "$2"
  wait "$waiting"
)
