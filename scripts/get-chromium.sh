#!/bin/sh
# Make sure that there is a Chromium for bimode. The argument is the Python that bimode is installed in.
python=$1

found() {
  "$python" -c 'from bimode.runtime import chromium; chromium.find()' 2>/dev/null
}

found && exit 0
if [ -n "${BIMODE_CHROMIUM:-}" ]; then
  echo "BIMODE_CHROMIUM names $BIMODE_CHROMIUM, which is not a program." >&2
  exit 3
fi
# Apt goes first where it can, because it also brings the libraries that Playwright's download lacks.
if [ "$(id -u)" = 0 ] && grep -qs '^ID=debian' /etc/os-release; then
  echo "Installing Debian's Chromium."
  export DEBIAN_FRONTEND=noninteractive
  apt-get update -qq && apt-get install -y -qq chromium fonts-liberation >/dev/null
  found && exit 0
fi
echo "Downloading Playwright's Chromium."
"$python" -m playwright install --no-shell chromium >/dev/null 2>&1
found && exit 0
echo "No Chromium: install Chrome or Chromium (apt install chromium, or brew install --cask google-chrome), or set BIMODE_CHROMIUM." >&2
exit 3
