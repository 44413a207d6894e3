#!/usr/bin/env bash
# Runs the same ACL tests against Carril and Apache Kafka, and compares the codes that each gave.
set -euo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
java=("$("$here/java-home.sh")/bin/java" -Xmx512m -XX:TieredStopAtLevel=1
  -Dorg.slf4j.simpleLogger.defaultLogLevel=warn -cp "$("$here/install.sh")/*")
work=$(mktemp -d)
kafka=

finish() {
  if [[ -n $kafka ]]; then
    kill -KILL "$kafka" || true
    wait "$kafka" 2>/dev/null || true
  fi
  rm -rf "$work"
}
trap finish EXIT

free_addresses() {
  python3 -c 'import socket
sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(3)]
print(*("%s:%d" % each.getsockname() for each in sockets))'
}

start_kafka() {
  local login='org.apache.kafka.common.security.plain.PlainLoginModule required'
  login+=' username="admin" password="secret" user_admin="secret";'
  cat >"$work/server.properties" <<PROPERTIES
process.roles=broker,controller
node.id=1
log.dirs=$work/data
listeners=MEMBERS://$members,GUESTS://$guests,CONTROLLER://$controller
listener.security.protocol.map=MEMBERS:SASL_PLAINTEXT,GUESTS:PLAINTEXT,CONTROLLER:SASL_PLAINTEXT
inter.broker.listener.name=MEMBERS
controller.listener.names=CONTROLLER
controller.quorum.voters=1@$controller
sasl.enabled.mechanisms=PLAIN
sasl.mechanism.inter.broker.protocol=PLAIN
sasl.mechanism.controller.protocol=PLAIN
listener.name.members.plain.sasl.jaas.config=$login
listener.name.controller.plain.sasl.jaas.config=$login
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:admin
group.initial.rebalance.delay.ms=0
offsets.topic.num.partitions=2
offsets.topic.replication.factor=1
transaction.state.log.num.partitions=2
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
PROPERTIES
  "${java[@]}" kafka.tools.StorageTool format -t Y2FycmlsLWFjbC1wYXJpdA -c "$work/server.properties"
  "${java[@]}" kafka.Kafka "$work/server.properties" >"$work/kafka.log" 2>&1 &
  kafka=$!
  for _ in $(seq 240); do
    (: <"/dev/tcp/${guests/://}") 2>/dev/null && return
    sleep 0.5
  done
  cat "$work/kafka.log" >&2
  return 1
}

# Keeps the lines in which the tests print codes, and shows the others.
run_tests() {
  cargo test --locked --workspace --exclude carril-sim --test api access::parity \
    -- --test-threads=1 --show-output | tee "$work/output" | grep -v '^>\|^---- \|^$'
  grep '^>' "$work/output" >"$work/$1"
}

read -r members guests controller < <(free_addresses)
run_tests carril
start_kafka
TEST_ACL_BROKER=$members,$guests run_tests kafka
diff -u --label Kafka --label Carril "$work/kafka" "$work/carril"
echo "Kafka and Carril gave the same codes in all $(wc -l <"$work/kafka") replies."
