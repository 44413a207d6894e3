import java.time.Duration;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.serialization.StringDeserializer;

/** Carries out the steps on the command line. */
final class Main {
  /** Streams looks for closed windows at most this often. */
  private static final Duration UNMATCHED_INTERVAL = Duration.ofSeconds(1);

  private Main() {}

  public static void main(String[] args) throws ExecutionException, InterruptedException {
    Options options;
    try {
      options = Options.parse(args);
    } catch (IllegalArgumentException mistake) {
      System.err.println(mistake.getMessage() + "\n" + Options.USAGE);
      System.exit(2);
      return;
    }
    try (Admin admin = Admin.create(Map.of("bootstrap.servers", options.bootstrap()))) {
      for (Options.Step step : options.steps()) {
        switch (step) {
          case CREATE -> options.topics().create(admin);
          case WRITE -> write(options);
          case JOIN -> join(options, admin);
          case SHOW -> show(options);
          case SERVE -> new Instance(options).serve();
        }
      }
    }
  }

  private static void write(Options options) {
    try (Sample sample = new Sample(options)) {
      sample.write(options.events());
    }
  }

  private static void join(Options options, Admin admin)
      throws ExecutionException, InterruptedException {
    long began = System.nanoTime();
    try (Instance instance = new Instance(options)) {
      instance.catchUp(admin);
      System.out.printf("caught up in %d ms%n", Progress.millisSince(began));
      Thread.sleep(UNMATCHED_INTERVAL.toMillis());
      try (Sample sample = new Sample(options)) {
        sample.closeWindows();
      }
      instance.catchUp(admin);
    }
  }

  private static void show(Options options) {
    Map<String, Object> config =
        Map.of("bootstrap.servers", options.bootstrap(), "isolation.level", "read_committed");
    StringDeserializer text = new StringDeserializer();
    try (Consumer<String, String> reader = new KafkaConsumer<>(config, text, text)) {
      options.topics().outputs().forEach(topic -> show(reader, topic));
    }
  }

  private static void show(Consumer<String, String> reader, String topic) {
    System.out.println(topic);
    reader.assign(Topics.partitions(topic));
    reader.seekToBeginning(reader.assignment());
    var ends = reader.endOffsets(reader.assignment()).entrySet();
    while (ends.stream().anyMatch(end -> reader.position(end.getKey()) < end.getValue())) {
      for (var result : reader.poll(Duration.ofMillis(100))) {
        System.out.println("  " + result.key() + " " + result.value());
      }
    }
  }
}
