import java.time.Duration;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.CooperativeStickyAssignor;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;

/**
 * Takes ADDRESS TOPIC. A second cooperative member joins a first, and each change of ownership is
 * printed as MEMBER gained|lost PARTITION.
 */
final class CooperativePair {
    record Narrator(String member) implements ConsumerRebalanceListener {
        @Override
        public void onPartitionsAssigned(Collection<TopicPartition> partitions) {
            partitions.forEach(gained -> System.out.println(member + " gained " + gained.partition()));
        }

        @Override
        public void onPartitionsRevoked(Collection<TopicPartition> partitions) {
            partitions.forEach(lost -> System.out.println(member + " lost " + lost.partition()));
        }
    }

    public static void main(String[] args) {
        try (var first = join(args[0], args[1], "first");
                var second = join(args[0], args[1], "second")) {
            while (first.assignment().isEmpty()) {
                first.poll(Duration.ofMillis(20));
            }
            while (second.assignment().isEmpty()) {
                first.poll(Duration.ofMillis(20));
                second.poll(Duration.ofMillis(20));
            }
            System.out.println("settled");
        }
    }

    private static KafkaConsumer<String, String> join(String address, String topic, String member) {
        Map<String, Object> config = Map.of(
                "bootstrap.servers", address,
                "group.id", topic,
                "heartbeat.interval.ms", 100,
                "partition.assignment.strategy", CooperativeStickyAssignor.class.getName());
        var consumer = new KafkaConsumer<>(config, new StringDeserializer(), new StringDeserializer());
        consumer.subscribe(List.of(topic), new Narrator(member));
        return consumer;
    }
}
