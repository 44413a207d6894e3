import java.util.Properties;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.CloseOptions;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsConfig;

/** One running instance of the application. Those with the same name share the partitions. */
final class Instance implements AutoCloseable {
  private static final long POLL_MS = 50;

  private final Options options;
  private final KafkaStreams streams;

  Instance(Options options) {
    this.options = options;
    streams = new KafkaStreams(Joins.topology(options.topics()), config(options));
    Progress progress = new Progress();
    streams.setStateListener(progress);
    streams.setGlobalStateRestoreListener(progress);
    streams.start();
  }

  private static Properties config(Options options) {
    Properties config = new Properties();
    config.put(StreamsConfig.BOOTSTRAP_SERVERS_CONFIG, options.bootstrap());
    config.put(StreamsConfig.APPLICATION_ID_CONFIG, options.name());
    config.put(StreamsConfig.STATE_DIR_CONFIG, options.stateDir());
    config.put(StreamsConfig.PROCESSING_GUARANTEE_CONFIG, StreamsConfig.EXACTLY_ONCE_V2);
    config.put(StreamsConfig.DEFAULT_KEY_SERDE_CLASS_CONFIG, Serdes.StringSerde.class);
    config.put(StreamsConfig.DEFAULT_VALUE_SERDE_CLASS_CONFIG, Serdes.StringSerde.class);
    config.putAll(options.settings());
    return config;
  }

  /** Waits until the results of all events written so far are committed. */
  void catchUp(Admin admin) throws ExecutionException, InterruptedException {
    var ends = Topics.ends(admin, options.topics().clicks(), options.topics().purchases());
    while (streams.state() != KafkaStreams.State.RUNNING || !ends.isEmpty()) {
      pause();
      var commits = admin.listConsumerGroupOffsets(options.name()).partitionsToOffsetAndMetadata();
      var done = commits.get();
      ends.entrySet().removeIf(end -> reaches(done.get(end.getKey()), end.getValue()));
    }
  }

  /** Runs until the process is told to stop, or fails. */
  void serve() throws InterruptedException {
    Runtime.getRuntime().addShutdownHook(new Thread(this::close));
    while (!streams.state().hasCompletedShutdown()) {
      pause();
    }
  }

  /** Leaves the group, so that the next instance need not wait for this one's session to end. */
  @Override
  public void close() {
    streams.close(
        CloseOptions.groupMembershipOperation(CloseOptions.GroupMembershipOperation.LEAVE_GROUP));
  }

  private static boolean reaches(OffsetAndMetadata commit, long offset) {
    return commit != null && commit.offset() >= offset;
  }

  private void pause() throws InterruptedException {
    Thread.sleep(POLL_MS);
    if (streams.state() == KafkaStreams.State.ERROR) {
      throw new IllegalStateException("the application has failed; its log says why");
    }
  }
}
