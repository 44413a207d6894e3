import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.processor.StateRestoreListener;

/** Prints when an instance restores its state from the changelogs, and when it runs. */
final class Progress implements KafkaStreams.StateListener, StateRestoreListener {
  private Long began;
  private long records;

  @Override
  public synchronized void onRestoreStart(TopicPartition log, String store, long from, long to) {
    if (began == null) {
      began = System.nanoTime();
      records = 0;
      System.out.println("restoring");
    }
  }

  @Override
  public void onBatchRestored(TopicPartition log, String store, long offset, long count) {}

  @Override
  public synchronized void onRestoreEnd(TopicPartition log, String store, long count) {
    records += count;
  }

  @Override
  public synchronized void onChange(KafkaStreams.State now, KafkaStreams.State before) {
    if (now != KafkaStreams.State.RUNNING) {
      return;
    }
    if (began != null) {
      System.out.printf("restored %d records in %d ms%n", records, millisSince(began));
      began = null;
    }
    System.out.println("running");
  }

  static long millisSince(long nanoTime) {
    return (System.nanoTime() - nanoTime) / 1_000_000;
  }
}
