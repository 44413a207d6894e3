import com.fasterxml.jackson.databind.ObjectMapper;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * FOLDER [linger]: does what tests/security/mechanisms/trips.py describes, with tokens in FOLDER.
 * A producer that lingers writes until it has authenticated anew, and gives its number of records.
 */
final class SecuredTrips {
    private static final String ALLOWED_URLS = "org.apache.kafka.sasl.oauthbearer.allowed.urls";
    private static final String OAUTH = "org.apache.kafka.common.security.oauthbearer.OAuthBearer";

    record Trip(Map<String, Object> config, String topic, String token) {}

    public static void main(String[] args) throws Exception {
        var json = new ObjectMapper();
        var trips = json.readValue(System.in, Trip[].class);
        for (var trip : trips) {
            if (trip.token() != null) {
                trip.config().putAll(tokenInFile(Path.of(args[0]), trip.token()));
            }
        }
        var started = Arrays.stream(trips)
                .map(trip -> CompletableFuture.supplyAsync(
                        () -> attempt(trip, args.length > 1), job -> new Thread(job).start()))
                .toList();
        System.out.println(json.writeValueAsString(started.stream().map(CompletableFuture::join).toList()));
    }

    private static Map<String, Object> tokenInFile(Path folder, String token) throws Exception {
        var file = Files.writeString(Files.createTempFile(folder, "token", ".jwt"), token).toFile();
        var url = file.toURI().toString();
        System.setProperty(ALLOWED_URLS, url + "," + System.getProperty(ALLOWED_URLS, url));
        return Map.of(
                "sasl.oauthbearer.token.endpoint.url", url,
                "sasl.login.callback.handler.class", OAUTH + "LoginCallbackHandler",
                // Clients with equal JAAS text would share one login.
                "sasl.jaas.config", OAUTH + "LoginModule required extension_traceId=\"" + file.getName() + "\";");
    }

    private static String attempt(Trip trip, boolean lingers) {
        try (var producer = new KafkaProducer<>(trip.config(), new StringSerializer(), new StringSerializer())) {
            int sent = 0;
            do {
                producer.send(new ProducerRecord<>(trip.topic(), trip.topic())).get();
                sent++;
            } while (lingers && !hasReauthenticated(producer));
            return lingers ? String.valueOf(sent) : read(trip);
        } catch (Exception failure) {
            return failure.toString();
        }
    }

    private static boolean hasReauthenticated(KafkaProducer<?, ?> producer) throws InterruptedException {
        Thread.sleep(50);
        return producer.metrics().entrySet().stream()
                .filter(metric -> metric.getKey().name().equals("successful-reauthentication-total"))
                .anyMatch(metric -> (double) metric.getValue().metricValue() > 0);
    }

    private static String read(Trip trip) {
        var config = new HashMap<>(trip.config());
        config.putAll(Map.of("group.id", trip.topic(), "auto.offset.reset", "earliest", "fetch.max.wait.ms", 50));
        try (var consumer = new KafkaConsumer<>(config, new StringDeserializer(), new StringDeserializer())) {
            consumer.subscribe(List.of(trip.topic()));
            return consumer.poll(Duration.ofSeconds(40)).iterator().next().value();
        }
    }
}
