import java.io.IOException;
import java.time.Duration;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.concurrent.locks.LockSupport;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/** Members of one group, each at a pace. tests/balance/consumers/contract.py has the details. */
final class SlowMembers implements ConsumerRebalanceListener {
    private static final long CREDIT_NANOS = 50_000_000;
    private static final long SHORTEST_SLEEP_NANOS = 10_000_000;

    private final int number;
    private final long nanosPerRecord;
    private long due = System.nanoTime();

    private SlowMembers(int number, double pace) {
        this.number = number;
        this.nanosPerRecord = (long) (1e9 / pace);
    }

    public static void main(String[] args) throws IOException {
        Thread.setDefaultUncaughtExceptionHandler((thread, failure) -> {
            failure.printStackTrace();
            Runtime.getRuntime().halt(1);
        });
        var paces = args[2].split(",");
        for (int number = 0; number < paces.length; number++) {
            var member = new SlowMembers(number, Double.parseDouble(paces[number]));
            new Thread(() -> member.takePart(List.of(args))).start();
        }
        System.in.readAllBytes();
        Runtime.getRuntime().halt(0);
    }

    @Override
    public void onPartitionsAssigned(Collection<TopicPartition> partitions) {
        partitions.forEach(each -> say("gained " + each.partition()));
    }

    @Override
    public void onPartitionsRevoked(Collection<TopicPartition> partitions) {
        partitions.forEach(each -> say("revoked " + each.partition()));
    }

    @Override
    public void onPartitionsLost(Collection<TopicPartition> partitions) {
        partitions.forEach(each -> say("lost " + each.partition()));
    }

    private void takePart(List<String> args) {
        var config = new HashMap<String, Object>();
        config.put("bootstrap.servers", args.get(0));
        config.put("group.id", args.get(1));
        config.put("client.id", "member" + number);
        args.stream().skip(3).map(each -> each.split("=", 2)).forEach(pair -> config.put(pair[0], pair[1]));
        try (var consumer = new KafkaConsumer<>(config, new ByteArrayDeserializer(), new ByteArrayDeserializer())) {
            consumer.subscribe(List.of(args.get(1)), this);
            while (true) {
                consumer.poll(Duration.ofSeconds(1)).forEach(this::handle);
            }
        }
    }

    private void handle(ConsumerRecord<byte[], byte[]> record) {
        long delay = System.currentTimeMillis() - record.timestamp();
        say("handled " + record.partition() + " " + record.offset() + " " + delay);
        long now = System.nanoTime();
        due = Math.max(due, now - CREDIT_NANOS) + nanosPerRecord;
        if (due - now > SHORTEST_SLEEP_NANOS) {
            LockSupport.parkNanos(due - now);
        }
    }

    private void say(String event) {
        System.out.println(System.currentTimeMillis() + " " + number + " " + event);
    }
}
