#!/bin/sh
# Make sure that bubblewrap, which is the sandbox, is installed.
command -v bwrap >/dev/null && exit 0
if [ "$(uname)" != Linux ]; then
  echo "The sandbox, and so the tests of live agents, need Linux." >&2
  exit 3
fi
as_root=
[ "$(id -u)" = 0 ] || as_root="sudo --non-interactive"
if command -v apt-get >/dev/null; then
  echo "Installing bubblewrap."
  $as_root apt-get update -qq && $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq bubblewrap >/dev/null
fi
command -v bwrap >/dev/null && exit 0
echo "No bubblewrap: install it with apt-get, dnf or conda, by that name." >&2
exit 3
