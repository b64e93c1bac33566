#!/bin/sh
# sh gate.sh BASE_COMMIT [more flags of `bimode gate`]
# Plays the agent in this checkout against the one in BASE_COMMIT. Run it at the top of the repository.
set -eu
base=$(git rev-parse --verify "${1:?Give the base commit, such as main.}^{commit}")
shift

rm -rf bimode-gate
mkdir -p bimode-gate/base
git archive "$base" | tar -x -C bimode-gate/base

status=0
bimode gate gate.toml --base-arm base --new-arm new --out bimode-gate/run \
  --metric tokens --min-success 0.9 --allow-inconclusive --max-cost 20 --jobs 2 "$@" || status=$?

if [ -n "${GITHUB_STEP_SUMMARY:-}" ] && [ -f bimode-gate/run/gate.md ]; then
  cat bimode-gate/run/gate.md >> "$GITHUB_STEP_SUMMARY"
fi
exit "$status"
