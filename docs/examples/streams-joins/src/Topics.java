import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ExecutionException;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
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

  static List<TopicPartition> partitions(String... topics) {
    return Stream.of(topics)
        .flatMap(name -> IntStream.range(0, PARTITIONS).mapToObj(n -> new TopicPartition(name, n)))
        .toList();
  }

  private static NewTopic topic(String name) {
    return new NewTopic(name, Optional.of(PARTITIONS), Optional.empty());
  }
}
