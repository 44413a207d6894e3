// Launching Apache Kafka, given its best: the newest JDK and its own start script's flags.

package rig

import (
	"context"
	"crypto/tls"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const kafkaClusterID = "Y2FycmlsLWJlbmNobWFyaw"

var jvmFlags = []string{
	"-Xms1G", "-Xmx1G", "-server", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20",
	"-XX:InitiatingHeapOccupancyPercent=35", "-XX:+ExplicitGCInvokesConcurrent",
	"-XX:MaxInlineLevel=15", "-Djava.awt.headless=true",
	"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
}

// The two delays let a deleted topic leave the disk before the next round; at 0 Kafka spins.
// The backoff is how long a write waits for the transaction before it to end; by default 20 ms.
const kafkaProperties = `process.roles=broker,controller
node.id=%[1]d
listeners=PLAINTEXT://%[2]s,CONTROLLER://%[3]s
advertised.listeners=PLAINTEXT://%[2]s,CONTROLLER://%[3]s
controller.listener.names=CONTROLLER
controller.quorum.voters=%[4]s
log.dirs=%[5]s
offsets.topic.replication.factor=%[6]d
transaction.state.log.replication.factor=%[6]d
transaction.state.log.min.isr=%[7]d
share.coordinator.state.topic.replication.factor=%[6]d
share.coordinator.state.topic.min.isr=%[7]d
log.segment.delete.delay.ms=1000
log.initial.task.delay.ms=1000
add.partitions.to.txn.retry.backoff.ms=1
`

// Of two lines for one property, the later counts.
const secureProperties = `listeners=PLAINTEXT://%[1]s,CONTROLLER://%[2]s,%[3]s
advertised.listeners=PLAINTEXT://%[1]s,CONTROLLER://%[2]s,%[3]s
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT,SASL_SSL:SASL_SSL
listener.name.%[4]s.scram-sha-256.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
ssl.cipher.suites=%[5]s
`

type kafka struct {
	java      string
	classPath string
}

// JavaHome is that of the newest JDK.
func (o Options) JavaHome(ctx context.Context) (string, error) {
	return o.kafkaScript(ctx, "java-home.sh")
}

func (o Options) findKafka(ctx context.Context) (Broker, error) {
	home, err := o.JavaHome(ctx)
	if err != nil {
		return nil, err
	}
	libs, err := o.kafkaScript(ctx, "install.sh")
	if err != nil {
		return nil, err
	}
	return kafka{java: filepath.Join(home, "bin", "java"), classPath: filepath.Join(libs, "*")}, nil
}

func (o Options) kafkaScript(ctx context.Context, name string) (string, error) {
	cmd := exec.CommandContext(ctx, o.Path("tests/kafka/"+name))
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w", cmd.Path, err)
	}
	return strings.TrimSpace(string(out)), nil
}

func (kafka) Name() string { return KafkaName }

func (k kafka) prepare(ctx context.Context, n *Node, all []*Node) error {
	properties := fmt.Sprintf(kafkaProperties,
		n.ID, n.addr, n.peerAddr, voters(all), n.DataDir(), len(all), Majority(len(all)))
	if n.security != nil {
		properties += fmt.Sprintf(secureProperties, n.addr, n.peerAddr, n.secureListener(), strings.ToLower(n.security.Protocol), tls.CipherSuiteName(cipher))
	}
	properties += strings.Join(n.commonSettings(), "\n")
	if err := os.WriteFile(propertiesFile(n), []byte(properties), 0o600); err != nil {
		return err
	}
	format := exec.CommandContext(ctx, k.java, "-XX:TieredStopAtLevel=1", "-cp", k.classPath,
		"kafka.tools.StorageTool", "format", "-t", kafkaClusterID, "-c", propertiesFile(n))
	if out, err := format.CombinedOutput(); err != nil {
		return fmt.Errorf("formatting %s: %w\n%s", n, err, out)
	}
	return nil
}

func (k kafka) command(n *Node, _ []*Node) *exec.Cmd {
	return exec.Command(k.java, slices.Concat(jvmFlags, []string{"-cp", k.classPath, "kafka.Kafka", propertiesFile(n)})...)
}

// Kafka has no probe beyond answering Metadata.
func (kafka) checkReady(context.Context, *Node) error { return nil }

// Kafka leaves syncing to the kernel; only its collector and compiler run on.
func (kafka) Aftermath() time.Duration { return time.Second }

func propertiesFile(n *Node) string { return filepath.Join(n.Dir, "server.properties") }
