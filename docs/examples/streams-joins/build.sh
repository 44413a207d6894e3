#!/usr/bin/env bash
# Fetches the jars and compiles the example, unless that is done, and prints the class path.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")"

mkdir -p target
exec 9>target/lock
flock 9

if ! cmp -s pom.xml target/fetched; then
  if ! command -v mvn >/dev/null; then
    echo "Maven and a JDK of version 17 or later are needed: install them and try again." >&2
    exit 1
  fi
  echo "Fetching Kafka Streams into $PWD/target/libs" >&2
  rm -rf target/libs target/compiled
  mvn --batch-mode --quiet dependency:copy-dependencies -DoutputDirectory=target/libs >&2
  cp pom.xml target/fetched
fi

if [[ $(cksum src/*.java) != "$(cat target/compiled 2>/dev/null)" ]]; then
  "${JAVA_HOME:+$JAVA_HOME/bin/}javac" --release 17 -proc:none -cp 'target/libs/*' \
    -d target/classes src/*.java
  cksum src/*.java >target/compiled
fi

echo "$PWD/target/classes:$PWD/target/libs/*"
