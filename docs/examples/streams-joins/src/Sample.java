import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicReference;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.serialization.StringSerializer;

/** Writes sample input: one story, which began two hours ago, for each customer. */
final class Sample implements AutoCloseable {
  private record Event(String topic, int minute, String value) {}

  private final Topics topics;
  private final Producer<String, String> producer;
  private final AtomicReference<Exception> failure = new AtomicReference<>();

  Sample(Options options) {
    Map<String, Object> config = Map.of("bootstrap.servers", options.bootstrap());
    topics = options.topics();
    producer = new KafkaProducer<>(config, new StringSerializer(), new StringSerializer());
  }

  /** In the order of writing, which is not the order of time. */
  private List<Event> story() {
    return List.of(
        new Event(topics.clicks(), 1, "books"),
        new Event(topics.purchases(), 3, "novel"),
        new Event(topics.clicks(), 10, "shoes"),
        new Event(topics.purchases(), 17, "voucher"),
        new Event(topics.clicks(), 25, "games"),
        new Event(topics.purchases(), 28, "chess"),
        new Event(topics.purchases(), 36, "lamp"),
        new Event(topics.clicks(), 44, "garden"),
        new Event(topics.clicks(), 34, "lights"),
        new Event(topics.clicks(), 16, "gifts"));
  }

  void write(int events) {
    Instant start = Instant.now().minus(Duration.ofHours(2));
    int customers = Math.max(1, events / story().size());
    writeForAll(customers, start, new Event(topics.customers(), 0, "gold"));
    story().forEach(event -> writeForAll(customers, start, event));
  }

  /** Only a later event closes a window, so every partition gets a click that happens now. */
  void closeWindows() {
    for (int partition = 0; partition < Topics.PARTITIONS; partition++) {
      send(new ProducerRecord<>(topics.clicks(), partition, "clock", "tick"));
    }
  }

  @Override
  public void close() {
    producer.close();
    if (failure.get() != null) {
      throw new KafkaException("the sample could not be written", failure.get());
    }
  }

  private void writeForAll(int customers, Instant start, Event event) {
    long time = start.plus(Duration.ofMinutes(event.minute())).toEpochMilli();
    for (int number = 1; number <= customers; number++) {
      send(new ProducerRecord<>(event.topic(), null, time, "customer-" + number, event.value()));
    }
  }

  private void send(ProducerRecord<String, String> record) {
    producer.send(record, (stored, error) -> failure.compareAndSet(null, error));
  }
}
