import java.time.Duration;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.JoinWindows;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.KTable;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.StreamJoined;
import org.apache.kafka.streams.processor.api.ContextualFixedKeyProcessor;
import org.apache.kafka.streams.processor.api.FixedKeyRecord;

/** The topology. Every key is a customer, and a record's timestamp is when the event happened. */
final class Joins {
  /** How far apart a click and a purchase may be. */
  static final Duration WINDOW = Duration.ofMinutes(5);

  /** How long a window stays open for stragglers after its end. */
  static final Duration GRACE = Duration.ofMinutes(10);

  private Joins() {}

  static Topology topology(Topics topics) {
    StreamsBuilder builder = new StreamsBuilder();
    KStream<String, String> clicks = events(builder, topics.clicks());
    KStream<String, String> purchases = events(builder, topics.purchases());
    KTable<String, String> tiers = builder.table(topics.customers(), Materialized.as("tiers"));
    JoinWindows windows = JoinWindows.ofTimeDifferenceAndGrace(WINDOW, GRACE);

    KStream<String, String> inner = clicks.join(purchases, Joins::pair, windows, stores("inner"));
    inner.to(topics.inner());
    clicks.leftJoin(purchases, Joins::pair, windows, stores("left")).to(topics.left());
    clicks.outerJoin(purchases, Joins::pair, windows, stores("outer")).to(topics.outer());
    inner.leftJoin(tiers, Joins::pair).to(topics.enriched());
    return builder.build();
  }

  private static KStream<String, String> events(StreamsBuilder builder, String topic) {
    return builder.stream(topic, Consumed.with(Serdes.String(), Serdes.String()))
        .processValues(DropLate::new);
  }

  /** Named stores keep their changelog topics when the topology changes. */
  private static StreamJoined<String, String, String> stores(String name) {
    return StreamJoined.<String, String, String>as(name).withName(name);
  }

  private static String pair(String left, String right) {
    return (left == null ? "-" : left) + " " + (right == null ? "-" : right);
  }

  /**
   * Drops an event whose window has closed. The joins alone would still pair it with whatever their
   * stores happen to hold, or else report it as unmatched.
   */
  private static final class DropLate extends ContextualFixedKeyProcessor<String, String, String> {
    @Override
    public void process(FixedKeyRecord<String, String> event) {
      long closes = event.timestamp() + WINDOW.plus(GRACE).toMillis();
      if (closes >= context().currentStreamTimeMs()) {
        context().forward(event);
      }
    }
  }
}
