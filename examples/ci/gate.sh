#!/bin/sh
# sh gate.sh BASE_COMMIT [more flags of `bimode gate`]
# Plays the agent in this checkout against the one in BASE_COMMIT. Run it at the top of the repository.
set -eu
base=${1:?Give the base commit, such as main.}
shift
work=$PWD/bimode-gate

# set_up SIDE FOLDER. Each side gets an environment of its own, so that it runs its own code and dependencies.
# Change this to how your agent is installed.
set_up() (
  python -m venv "$work/$1-env"
  cd "$2"
  if [ -f requirements.txt ]; then
    "$work/$1-env/bin/python" -m pip install --quiet --requirement requirements.txt
  elif [ -f pyproject.toml ]; then
    "$work/$1-env/bin/python" -m pip install --quiet --editable .
  fi
)

rm -rf "$work"
mkdir -p "$work/base"
(
  trap 'echo $? > "$work/status"' EXIT # A pipeline's own status would be tee's.
  git archive --output "$work/base.tar" "$base"
  tar -xf "$work/base.tar" -C "$work/base"
  rm "$work/base.tar" # The agent may be able to read this folder, and the archive may hold your suite.
  set_up base "$work/base"
  set_up new .
  bimode gate gate.toml --base-arm base --new-arm new --out bimode-gate/run \
    --metric tokens --min-success 0.9 --allow-inconclusive --max-cost 20 --jobs 2 "$@"
) 2>&1 | tee "$work/log"

if [ -n "${GITHUB_STEP_SUMMARY:-}" ]; then
  if [ -f "$work/run/gate.md" ]; then
    cat "$work/run/gate.md"
  else
    printf '## bimode gate: not run\n\n'
    tail -n 30 "$work/log" | tr '\r' '\n' | sed 's/^/    /' # Indented, it is shown as plain text.
  fi >> "$GITHUB_STEP_SUMMARY"
fi
exit "$(cat "$work/status")"
