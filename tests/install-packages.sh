#!/usr/bin/env bash
# Installs the commands that are missing, with apt. Each argument is COMMAND, COMMAND=PACKAGE
# or /FILE=PACKAGE.
set -euo pipefail

missing=()
for wanted in "$@"; do
  [[ ${wanted%=*} == /* && -e ${wanted%=*} ]] && continue
  PATH=$PATH:/usr/sbin:/sbin command -v "${wanted%=*}" >/dev/null || missing+=("${wanted#*=}")
done
((${#missing[@]} > 0)) || exit 0

if ! command -v apt-get >/dev/null; then
  echo "These packages are needed; install them and try again: ${missing[*]}" >&2
  exit 1
fi

apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
((EUID == 0)) || apt=(sudo "${apt[@]}")
echo "Installing ${missing[*]}" >&2
"${apt[@]}" update
"${apt[@]}" install --yes --no-install-recommends "${missing[@]}" >/dev/null
