#!/usr/bin/env bash
# Fetches Apache Kafka's jars into .deps/kafka/libs and prints that directory.
# With the name of a folder here, such as mirror-maker, it does so for that folder's pom.xml.
# Does nothing when they already match pom.xml; concurrent runs take turns.
set -euo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
dest=$(cd "$here/../.." && pwd)/.deps/${1:-kafka}
pom=$here/${1:-.}/pom.xml

installed() {
  cmp -s "$pom" "$dest/libs/.pom.xml"
}

# Staged, so that an interrupted download never passes for an installation.
fetch() {
  if ! command -v mvn >/dev/null; then
    echo "Maven is needed to fetch Apache Kafka: install it and put mvn on PATH." >&2
    exit 1
  fi
  echo "Fetching Apache Kafka into $dest/libs" >&2
  rm -rf "$dest/staging"
  mvn --batch-mode --quiet --file "$pom" dependency:copy-dependencies \
    -DoutputDirectory="$dest/staging" >&2
  cp "$pom" "$dest/staging/.pom.xml"
  rm -rf "$dest/libs"
  mv "$dest/staging" "$dest/libs"
}

if ! installed; then
  mkdir -p "$dest"
  exec 9>"$dest/lock"
  flock 9
  installed || fetch
fi
echo "$dest/libs"
