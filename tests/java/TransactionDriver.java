import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Plays a script of transactions with Kafka's Java client. The first argument is the group
 * protocol, and tests/node/drivers/script.py describes the rest.
 */
final class TransactionDriver implements AutoCloseable {
    private final String address;
    private final String topic;
    private final KafkaConsumer<String, String> consumer;
    private final Map<String, KafkaProducer<String, String>> producers = new HashMap<>();

    private TransactionDriver(String protocol, String address, String name) {
        this.address = address;
        topic = name;
        Map<String, Object> config = Map.of(
                "bootstrap.servers", address,
                "group.id", name,
                "group.protocol", protocol,
                "isolation.level", "read_committed",
                "auto.offset.reset", "earliest",
                "enable.auto.commit", false,
                "fetch.max.wait.ms", 50,
                "max.poll.records", 1);
        consumer = new KafkaConsumer<>(config, new StringDeserializer(), new StringDeserializer());
        consumer.subscribe(List.of(name));
    }

    public static void main(String[] args) throws InterruptedException {
        try (var driver = new TransactionDriver(args[0], args[1], args[2])) {
            for (var step : List.of(args).subList(3, args.length)) {
                try {
                    driver.take(step.split(":"));
                } catch (KafkaException | ExecutionException error) {
                    System.out.println(step + " failed: " + error);
                }
            }
        }
    }

    private void take(String[] step) throws ExecutionException, InterruptedException {
        var producer = producers.get(step[1]);
        switch (step[0]) {
            case "open" -> open(step[1], step[2], step[3]);
            case "begin" -> producer.beginTransaction();
            case "send" -> producer.send(new ProducerRecord<>(topic, step[2])).get();
            case "offset" -> producer.sendOffsetsToTransaction(
                    Map.of(new TopicPartition(topic, 0), new OffsetAndMetadata(Long.parseLong(step[2]))),
                    consumer.groupMetadata());
            case "commit" -> producer.commitTransaction();
            case "abort" -> producer.abortTransaction();
            case "read" -> read(Integer.parseInt(step[1]));
            default -> throw new IllegalArgumentException("no such step: " + step[0]);
        }
    }

    private void open(String name, String transactionalId, String timeout) {
        Map<String, Object> config = Map.of(
                "bootstrap.servers", address,
                "transactional.id", transactionalId,
                "transaction.timeout.ms", timeout);
        producers.put(name, new KafkaProducer<>(config, new StringSerializer(), new StringSerializer()));
        producers.get(name).initTransactions();
    }

    private void read(int count) {
        for (int left = count; left > 0; ) {
            for (var record : consumer.poll(Duration.ofSeconds(1))) {
                System.out.println(record.value());
                left--;
            }
        }
    }

    @Override
    public void close() {
        consumer.close();
        producers.values().forEach(producer -> producer.close(Duration.ZERO));
    }
}
