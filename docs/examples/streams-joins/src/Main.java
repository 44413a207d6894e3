import java.time.Duration;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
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
          case SHOW -> show(options, admin);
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

  private static void show(Options options, Admin admin)
      throws ExecutionException, InterruptedException {
    Map<String, Object> config =
        Map.of("bootstrap.servers", options.bootstrap(), "isolation.level", "read_committed");
    StringDeserializer text = new StringDeserializer();
    try (Consumer<String, String> reader = new KafkaConsumer<>(config, text, text)) {
      for (String topic : options.topics().outputs()) {
        System.out.println(topic);
        print(reader, Topics.ends(admin, topic));
      }
    }
  }

  private static void print(Consumer<String, String> reader, Map<TopicPartition, Long> ends) {
    reader.assign(ends.keySet());
    reader.seekToBeginning(ends.keySet());
    while (ends.keySet().stream().anyMatch(each -> reader.position(each) < ends.get(each))) {
      for (var result : reader.poll(Duration.ofMillis(100))) {
        System.out.println("  " + result.key() + " " + result.value());
      }
    }
  }
}
