import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ExecutionException;
import java.util.stream.Stream;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.common.TopicPartition;

/** The application's inputs and outputs. Streams creates the changelog topics itself. */
record Topics(String prefix) {
  /** The same for every input, since a task joins partitions of the same number. */
  static final int PARTITIONS = 4;

  String clicks() {
    return prefix + "-clicks";
  }

  String purchases() {
    return prefix + "-purchases";
  }

  String customers() {
    return prefix + "-customers";
  }

  String inner() {
    return prefix + "-inner";
  }

  String left() {
    return prefix + "-left";
  }

  String outer() {
    return prefix + "-outer";
  }

  String enriched() {
    return prefix + "-enriched";
  }

  List<String> outputs() {
    return List.of(inner(), left(), outer(), enriched());
  }

  void create(Admin admin) throws ExecutionException, InterruptedException {
    Stream<NewTopic> streams =
        Stream.concat(Stream.of(clicks(), purchases()), outputs().stream()).map(Topics::topic);
    NewTopic table = topic(customers()).configs(Map.of("cleanup.policy", "compact"));
    admin.createTopics(Stream.concat(streams, Stream.of(table)).toList()).all().get();
  }

  /** Where those partitions of the topics end that are not empty. */
  static Map<TopicPartition, Long> ends(Admin admin, String... topics)
      throws ExecutionException, InterruptedException {
    Map<TopicPartition, OffsetSpec> wanted = new HashMap<>();
    for (String topic : topics) {
      for (int partition = 0; partition < PARTITIONS; partition++) {
        wanted.put(new TopicPartition(topic, partition), OffsetSpec.latest());
      }
    }
    Map<TopicPartition, Long> ends = new HashMap<>();
    admin.listOffsets(wanted).all().get().forEach((where, end) -> ends.put(where, end.offset()));
    ends.values().removeIf(end -> end == 0);
    return ends;
  }

  private static NewTopic topic(String name) {
    return new NewTopic(name, Optional.of(PARTITIONS), Optional.empty());
  }
}
