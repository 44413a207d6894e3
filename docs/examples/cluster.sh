#!/usr/bin/env bash
# Runs three nodes on this machine until Ctrl-C, or until one of them exits.
# Usage: cluster.sh [BINARY [FLAG...]]
#
# Kafka clients use localhost:9092 to 9094, HTTP is on 9192 to 9194, and data is in ./carril-cluster.
set -euo pipefail

carril=${1:-carril}
voters=1@127.0.0.1:9292,2@127.0.0.1:9293,3@127.0.0.1:9294
nodes=()

stop() {
  kill "${nodes[@]}" 2>/dev/null || true
  wait
}
trap stop EXIT
trap 'exit 0' HUP INT TERM

label() {
  while IFS= read -r line; do printf 'node %s  %s\n' "$1" "$line"; done
}

# Own process groups keep Ctrl-C from the nodes: a further SIGINT would cut their clean stop short.
set -m
for id in 1 2 3; do
  "$carril" serve --node-id "$id" --data-dir "carril-cluster/node-$id" \
    --listen "localhost:$((9091 + id))" --http "127.0.0.1:$((9191 + id))" \
    --peer-listen "127.0.0.1:$((9291 + id))" --voters "$voters" "${@:2}" 2> >(label "$id") &
  nodes+=($!)
done
set +m
wait -n "${nodes[@]}"
