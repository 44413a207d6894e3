import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.BooleanSupplier;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.CooperativeStickyAssignor;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.SubscriptionPattern;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.InvalidRegularExpression;
import org.apache.kafka.common.errors.UnreleasedInstanceIdException;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Takes ADDRESS TOPIC SCENE, plays the scene in a group named like the topic, which has six
 * partitions, and prints what came of it.
 */
final class ProtocolScenes {
    private static final int PARTITIONS = 6;
    private static final Map<String, Object> CONSUMER = Map.of("group.protocol", "consumer");
    private static final Map<String, Object> CLASSIC = Map.of(
            "heartbeat.interval.ms", 100,
            "partition.assignment.strategy", CooperativeStickyAssignor.class.getName());

    private final String address;
    private final String topic;
    private final List<Member> members = new ArrayList<>();
    private final Set<String> read = new HashSet<>();
    private Runnable betweenPolls = () -> {};
    private int written;

    private ProtocolScenes(String address, String topic) {
        this.address = address;
        this.topic = topic;
    }

    public static void main(String[] args) throws Exception {
        var scenes = new ProtocolScenes(args[0], args[1]);
        try {
            switch (args[2]) {
                case "uniform" -> scenes.uniform();
                case "range" -> scenes.range();
                case "pattern" -> scenes.pattern();
                case "static" -> scenes.staticMembers();
                case "migration" -> scenes.migration();
                case "failover" -> scenes.failover();
                default -> throw new IllegalArgumentException("no scene " + args[2]);
            }
        } finally {
            List.copyOf(scenes.members).forEach(Member::leave);
        }
    }

    private void uniform() {
        var first = join(CONSUMER);
        join(CONSUMER);
        System.out.println("first kept " + first.owned.size() + " and gave up " + first.givenUp);
    }

    private void range() {
        for (var instance : List.of("b", "a")) {
            join(Map.of("group.protocol", "consumer", "group.remote.assignor", "range",
                    "group.instance.id", instance));
        }
        System.out.println(members.get(1).owned.stream().sorted().toList());
        System.out.println(members.get(0).owned.stream().sorted().toList());
    }

    private void pattern() {
        var member = new Member(CONSUMER);
        member.consumer.subscribe(new SubscriptionPattern("\\Q" + topic + "\\E\\d*"), member);
        pollUntil(this::isShared);
        System.out.println(member.owned.size());
        member.consumer.subscribe(new SubscriptionPattern("("), member);
        expectRefusal(InvalidRegularExpression.class);
    }

    private void staticMembers() {
        Map<String, Object> config = Map.of("group.protocol", "consumer", "group.instance.id", "a");
        var steady = join(CONSUMER);
        var before = join(config);
        var owned = Set.copyOf(before.owned);
        steady.givenUp = 0;
        var twin = new Member(config);
        twin.consumer.subscribe(List.of(topic), twin);
        expectRefusal(UnreleasedInstanceIdException.class);
        twin.leave();
        before.leave();
        var verdict = join(config).owned.equals(owned) ? "same" : "other";
        System.out.println(verdict + " partitions, and the other gave up " + steady.givenUp);
    }

    private void migration() throws Exception {
        Map<String, Object> config = Map.of("bootstrap.servers", address);
        try (var admin = Admin.create(config);
                var producer = new KafkaProducer<>(config, new StringSerializer(), new StringSerializer())) {
            betweenPolls = () -> producer.send(new ProducerRecord<>(topic, "" + written, "" + written++));
            for (var protocol : List.of(CLASSIC, CONSUMER, CLASSIC)) {
                for (int replaced = 0; replaced < 2; replaced++) {
                    if (members.size() == 2) {
                        members.get(0).leave();
                    }
                    join(protocol);
                }
                System.out.println(admin.describeConsumerGroups(List.of(topic)).all().get().get(topic).type());
            }
            betweenPolls = () -> {};
            pollUntil(() -> read.size() == written);
            System.out.println("skipped " + (written - read.size()));
        }
    }

    /** Commits after each of two records in partition 0, once the group has settled. */
    private void failover() {
        Map<String, Object> config = Map.of("group.protocol", "consumer", "enable.auto.commit", false);
        join(config);
        join(config);
        members.forEach(member -> member.givenUp = 0);
        for (long records : List.of(1L, 2L)) {
            pollUntil(() -> hasPassed(records));
            members.forEach(member -> member.consumer.commitSync());
        }
        int givenUp = members.stream().mapToInt(member -> member.givenUp).sum();
        System.out.println("committed the end, and gave up " + givenUp);
    }

    private boolean hasPassed(long records) {
        var first = new TopicPartition(topic, 0);
        return members.stream().anyMatch(each -> each.owned.contains(0) && each.consumer.position(first) >= records);
    }

    private Member join(Map<String, Object> config) {
        var member = new Member(config);
        member.consumer.subscribe(List.of(topic), member);
        pollUntil(this::isShared);
        return member;
    }

    private boolean isShared() {
        return members.stream().allMatch(member -> member.owned.size() == PARTITIONS / members.size());
    }

    private void expectRefusal(Class<? extends KafkaException> expected) {
        try {
            pollUntil(() -> false);
        } catch (KafkaException refusal) {
            System.out.println(expected.isInstance(refusal) ? "refused" : refusal);
        }
    }

    private void pollUntil(BooleanSupplier condition) {
        long deadline = System.nanoTime() + Duration.ofSeconds(60).toNanos();
        while (!condition.getAsBoolean()) {
            if (System.nanoTime() > deadline) {
                throw new AssertionError("gave up waiting; members own " + members);
            }
            betweenPolls.run();
            for (var member : members) {
                member.consumer.poll(Duration.ofMillis(20)).forEach(record -> read.add(record.value()));
            }
        }
    }

    private final class Member implements ConsumerRebalanceListener {
        final KafkaConsumer<String, String> consumer;
        final Set<Integer> owned = new HashSet<>();
        int givenUp;

        Member(Map<String, Object> own) {
            var config = new HashMap<>(own);
            config.putAll(Map.of("bootstrap.servers", address, "group.id", topic,
                    "auto.offset.reset", "earliest", "fetch.max.wait.ms", 50));
            consumer = new KafkaConsumer<>(config, new StringDeserializer(), new StringDeserializer());
            members.add(this);
        }

        void leave() {
            consumer.close();
            members.remove(this);
        }

        @Override
        public void onPartitionsAssigned(Collection<TopicPartition> partitions) {
            for (var gained : partitions) {
                if (members.stream().anyMatch(other -> other.owned.contains(gained.partition()))) {
                    System.out.println(gained + " has two owners");
                }
                owned.add(gained.partition());
            }
        }

        @Override
        public void onPartitionsRevoked(Collection<TopicPartition> partitions) {
            partitions.forEach(lost -> owned.remove(lost.partition()));
            givenUp += partitions.size();
        }

        @Override
        public String toString() {
            return owned.toString();
        }
    }
}
