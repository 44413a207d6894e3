#!/usr/bin/env bash
# Prints the home of the newest installed JDK. Apache Kafka needs 17 or later.
set -euo pipefail
shopt -s nullglob

oldest_usable=17

candidates=(
  "${JAVA_HOME:-}"
  /usr/lib/jvm/* /usr/lib64/jvm/* /usr/java/* /opt/java/* /opt/*jdk*
  "${HOME:-}"/.sdkman/candidates/java/* "${HOME:-}"/.jdks/*
  /Library/Java/JavaVirtualMachines/*/Contents/Home
)
if javac=$(command -v javac); then
  candidates+=("$(dirname "$(dirname "$(readlink -f "$javac")")")")
fi

# One "VERSION HOME" line per JDK. The release file spares us starting each JVM.
list_jdks() {
  local home
  for home in "${candidates[@]}"; do
    if [[ -x $home/bin/javac && -r $home/release ]]; then
      echo "$(sed -n 's/^JAVA_VERSION="\([0-9][0-9.]*\).*/\1/p' "$home/release") $home"
    fi
  done
}

newest=$(list_jdks | sed -n '/^[0-9]/p' | sort -V | tail -n 1)
major=${newest%%[. ]*}
if ((${major:-0} < oldest_usable)); then
  echo "No JDK $oldest_usable or later found (newest: ${newest:-none}). Install one, or point JAVA_HOME at it." >&2
  exit 1
fi
echo "${newest#* }"
