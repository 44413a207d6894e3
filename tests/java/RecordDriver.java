import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.ObjectMapper;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Future;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** The driver for Kafka's Java client. tests/node/drivers/contract.py describes its arguments. */
final class RecordDriver {
    record Shown(String key, String payload, List<String> headers) {}

    public static void main(String[] args) throws Exception {
        switch (args[0]) {
            case "produce" -> produce(
                    Map.of("bootstrap.servers", args[1], "acks", args[3], "compression.type", args[4]),
                    args[2],
                    Arrays.copyOfRange(args, 5, args.length));
            case "consume" -> consume(args[1], args[2], args[3], Integer.parseInt(args[4]));
            default -> throw new IllegalArgumentException("no such command: " + args[0]);
        }
    }

    private static void produce(Map<String, Object> config, String topic, String[] headers) throws Exception {
        try (var producer = new KafkaProducer<>(config, new StringSerializer(), new StringSerializer())) {
            var sends = new ArrayList<Future<?>>();
            for (var line : new String(System.in.readAllBytes(), UTF_8).split("\n")) {
                sends.add(producer.send(parse(topic, line, headers)));
            }
            for (var send : sends) {
                send.get();
            }
        }
    }

    private static ProducerRecord<String, String> parse(String topic, String line, String[] headers) {
        var fields = line.split("\t", -1);
        var record = new ProducerRecord<>(topic, fields[0], fields[1].isEmpty() ? null : fields[1]);
        for (var header : headers) {
            var pair = header.split("=");
            record.headers().add(pair[0], pair[1].getBytes(UTF_8));
        }
        return record;
    }

    private static void consume(String address, String topic, String group, int count) throws Exception {
        Map<String, Object> config = Map.of(
                "bootstrap.servers", address,
                "group.id", group,
                "auto.offset.reset", "earliest",
                "enable.auto.commit", false,
                "fetch.max.wait.ms", 50,
                "max.poll.records", 1);
        var json = new ObjectMapper();
        try (var consumer = new KafkaConsumer<>(config, new StringDeserializer(), new StringDeserializer())) {
            consumer.subscribe(List.of(topic));
            for (int left = count; left > 0; ) {
                for (var record : consumer.poll(Duration.ofSeconds(1))) {
                    System.out.println(json.writeValueAsString(show(record)));
                    left--;
                }
            }
            consumer.commitSync();
        }
    }

    private static Shown show(ConsumerRecord<String, String> record) {
        var headers = new ArrayList<String>();
        for (Header header : record.headers()) {
            headers.add(header.key());
            headers.add(new String(header.value(), UTF_8));
        }
        return new Shown(record.key(), record.value(), headers);
    }
}
