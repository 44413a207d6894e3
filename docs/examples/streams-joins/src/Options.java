import java.nio.file.Path;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Locale;
import java.util.Map;

/** The command line. {@code name} is the application id and the prefix of every topic. */
record Options(
    String bootstrap,
    String name,
    String stateDir,
    int events,
    Map<String, String> settings,
    List<Options.Step> steps) {

  static final String USAGE =
      """
      Usage: run.sh [--bootstrap HOST:PORT] [--name NAME] [--state-dir DIR] [--events N]
                    [--set SETTING=VALUE]... [create|write|join|show|serve]...""";

  enum Step {
    CREATE,
    WRITE,
    JOIN,
    SHOW,
    SERVE
  }

  Topics topics() {
    return new Topics(name);
  }

  static Options parse(String... args) {
    String bootstrap = "localhost:9092";
    String name = "shop-" + Instant.now().getEpochSecond();
    String stateDir = Path.of(System.getProperty("java.io.tmpdir"), "kafka-streams").toString();
    int events = 10;
    Map<String, String> settings = new HashMap<>();
    List<Step> steps = new ArrayList<>();
    for (Iterator<String> rest = List.of(args).iterator(); rest.hasNext(); ) {
      String word = rest.next();
      switch (word) {
        case "--bootstrap" -> bootstrap = value(word, rest);
        case "--name" -> name = value(word, rest);
        case "--state-dir" -> stateDir = value(word, rest);
        case "--events" -> events = Integer.parseInt(value(word, rest));
        case "--set" -> set(settings, value(word, rest));
        default -> steps.add(step(word));
      }
    }
    if (steps.isEmpty()) {
      steps = List.of(Step.CREATE, Step.WRITE, Step.JOIN, Step.SHOW);
    }
    return new Options(bootstrap, name, stateDir, events, settings, steps);
  }

  private static String value(String flag, Iterator<String> rest) {
    if (!rest.hasNext()) {
      throw new IllegalArgumentException(flag + " needs a value");
    }
    return rest.next();
  }

  private static void set(Map<String, String> settings, String assignment) {
    String[] parts = assignment.split("=", 2);
    if (parts.length != 2) {
      throw new IllegalArgumentException("--set needs SETTING=VALUE, not " + assignment);
    }
    settings.put(parts[0], parts[1]);
  }

  private static Step step(String word) {
    for (Step step : Step.values()) {
      if (step.name().toLowerCase(Locale.ROOT).equals(word)) {
        return step;
      }
    }
    throw new IllegalArgumentException("unknown argument " + word);
  }
}
