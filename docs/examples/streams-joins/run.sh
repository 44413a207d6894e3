#!/usr/bin/env bash
# Builds the example if need be, and runs it. README.md describes the arguments.
set -euo pipefail

classpath=$("$(dirname "${BASH_SOURCE[0]}")/build.sh")
exec "${JAVA_HOME:+$JAVA_HOME/bin/}java" --enable-native-access=ALL-UNNAMED \
  -Dorg.slf4j.simpleLogger.defaultLogLevel="${LOG_LEVEL:-error}" -cp "$classpath" Main "$@"
