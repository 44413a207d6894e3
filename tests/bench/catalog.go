// Every suite, with its workloads and targets.

package main

import (
	"cmp"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"carril/tests/bench/internal/rig"
)

const (
	loadedMemory = "memory-loaded"
	exactlyOnce  = "exactly-once"
	security     = "security"
	briskCleaner = "log.cleaner.backoff.ms=250"
)

// These take out waits that would say nothing of either broker, and give both cleaners the same
// buffer. Kafka's is 128 MiB by default, and clearing it for each partition would count against it.
var exactlyOnceSettings = []string{
	"group.initial.rebalance.delay.ms=0", briskCleaner, "log.cleaner.dedupe.buffer.size=33554432",
}

func catalog(opts options) []suite {
	return []suite{
		{name: "node", nodes: 1, rounds: cmp.Or(opts.rounds, 3), steps: nodeSteps(opts.scale)},
		{name: "cluster", nodes: 3, rounds: cmp.Or(opts.rounds, 3), steps: clusterSteps(opts.scale)},
		// Timeouts decide these figures, so they vary little, and a round of Kafka's takes minutes.
		{name: "failover", nodes: 3, rounds: cmp.Or(opts.rounds, 1), steps: failoverSteps(), coarse: true},
		{name: security, nodes: 1, rounds: cmp.Or(opts.rounds, 3), steps: encryptedSteps(opts.scale), protocol: rig.SASLSSL},
		// Without TLS a request is cheapest, so the ACLs' share in it is largest.
		{name: security, nodes: 1, rounds: 1, steps: tenancySteps(opts.scale), protocol: rig.SASLPlaintext, onlyFor: rig.CarrilName},
		{name: "steady", nodes: 3, rounds: 1, steps: steadySteps(opts.scale, opts.soak), onlyFor: rig.CarrilName},
		// For -baseline. The difference is small, so it takes many rounds to tell it from noise.
		{name: "metering", nodes: 1, rounds: cmp.Or(opts.rounds, 9), steps: meteringSteps(opts.scale)},
		{name: exactlyOnce, nodes: 1, rounds: cmp.Or(opts.rounds, 3), steps: exactlyOnceSteps(opts), settings: exactlyOnceSettings},
		{name: exactlyOnce, nodes: 3, rounds: cmp.Or(opts.rounds, 3), steps: []step{transactionStep("txn-3", opts.scale, 500)}},
		{name: exactlyOnce, nodes: 1, rounds: 1, steps: commitSteps(opts.scale), onlyFor: rig.CarrilName},
		{name: "route", nodes: 1, rounds: cmp.Or(opts.rounds, 3), steps: routeSteps(opts.scale), onlyFor: rig.CarrilName},
		{name: "scale", nodes: 1, rounds: cmp.Or(opts.rounds, 1), steps: partitionSteps(opts.scale), openFiles: 4096, onlyFor: rig.CarrilName},
		{name: "scale", nodes: 1, rounds: cmp.Or(opts.rounds, 1), steps: crowdSteps(opts.scale), onlyFor: rig.CarrilName},
		{name: "scale", nodes: 1, rounds: cmp.Or(opts.rounds, 1), steps: neighbourSteps(opts), cores: opts.cores.nodes, settings: []string{briskCleaner}, onlyFor: rig.CarrilName},
		{name: "scale", nodes: 3, rounds: cmp.Or(opts.rounds, 1), steps: moveSteps(opts), cores: opts.cores.nodes, onlyFor: rig.CarrilName},
	}
}

func nodeSteps(s scale) []step {
	volume := s.count(512 * mib)
	return []step{
		cold(startUp, figure{"start", "s to first Metadata", ratio(0.02)}),
		once(memoryPerNode, figure{"memory-idle", "anonymous MiB", ratio(0.06)}),
		warm(s.produceCost(smallBatches(volume)), figure{"produce-16k", "CPU s/GiB", ratioOrFloor(0.4)}),
		warm(s.produceCost(largeBatches(volume)), figure{"produce-1m", "CPU s/GiB", ratioOrFloor(0.6)}),
		warm(s.produceCost(tinyRecords(volume/2)), figure{"produce-lz4", "CPU s/GiB", ratioOrFloor(0.5)}),
		warm(s.consumeCost(largeBatches(volume)), figure{"consume", "CPU s/GiB", ratioOrFloor(0.8)}),
		warm(s.requestCost(newSingles(s.count(60_000))), figure{"request", "CPU µs", ratioOrFloor(0.3)}),
		warm(s.latency(5000, 4*time.Second), figure{"p99", "ms end to end", ratioOrFloor(0.33)}, figure{"p99.9", "ms end to end", ratioOrFloor(0.33)}),
		once(memoryPerNode, figure{loadedMemory, "anonymous MiB", ratio(0.05)}),
		cold(crashRecovery(largeBatches(4*volume)), figure{"crash", "s to first read", ratio(0.05)}),
	}
}

func clusterSteps(s scale) []step {
	volume := s.count(256 * mib)
	return []step{
		once(memoryPerNode, figure{"memory-idle", "anonymous MiB/node", target{}}),
		warm(s.produceCost(smallBatches(volume)), figure{"produce-16k", "CPU s/GiB", ratioOrFloor(0.33)}),
		warm(s.produceCost(largeBatches(volume)), figure{"produce-1m", "CPU s/GiB", ratioOrFloor(0.6)}),
		warm(s.produceCost(tinyRecords(volume/2)), figure{"produce-lz4", "CPU s/GiB", ratioOrFloor(0.5)}),
		warm(s.consumeCost(largeBatches(volume)), figure{"consume", "CPU s/GiB", ratioOrFloor(0.8)}),
		warm(s.requestCost(newSingles(s.count(12_000))), figure{"request", "CPU µs", ratioOrFloor(0.25)}),
		warm(s.latency(1000, 6*time.Second), figure{"p99", "ms end to end", ratioOrFloor(0.33)}, figure{"p99.9", "ms end to end", ratioOrFloor(0.33)}),
		once(memoryPerNode, figure{loadedMemory, "anonymous MiB/node", ratio(0.1)}),
	}
}

func encryptedSteps(s scale) []step {
	volume, goal := s.count(256*mib), ratio(0.7)
	return []step{
		warm(s.produceCost(smallBatches(volume)), figure{"tls-produce-16k", "CPU s/GiB", goal}),
		warm(s.produceCost(largeBatches(volume)), figure{"tls-produce-1m", "CPU s/GiB", goal}),
		warm(s.consumeCost(largeBatches(volume)), figure{"tls-consume", "CPU s/GiB", goal}),
	}
}

// The quotas come last, because they stay in force.
func tenancySteps(s scale) []step {
	const quota, seconds = 4 * mib, 20
	return []step{
		once(aclOverhead(s.count(10_000), newSingles(s.count(3000))),
			figure{"request-one-acl", "CPU µs", target{}}, figure{"request-many-acls", "CPU µs", target{}},
			figure{"acls-add", "% in the median pair", atMost(3)},
			figure{"acls-add-low", "% at the lower quartile", target{}}, figure{"acls-add-high", "% at the upper quartile", target{}}),
		once(quotaShares(quota, smallBatches(s.count(seconds*quota))),
			figure{"produce-quota", "% of the setting", between(90, 110)}, figure{"fetch-quota", "% of the setting", between(90, 110)}),
	}
}

// meteringSteps write records with ever-changing keys, which cost the hot-key sketch most.
func meteringSteps(s scale) []step {
	volume, goal := s.count(gib), ratio(1.05)
	singles := newSingles(s.count(60_000))
	singles.stream = singles.keyed()
	return []step{
		warm(s.produceCost(smallBatches(volume).withKeys()), figure{"keyed-16k", "CPU s/GiB", goal}),
		warm(s.produceCost(tinyRecords(volume/4).withKeys()), figure{"keyed-lz4", "CPU s/GiB", goal}),
		warm(s.requestCost(singles), figure{"keyed-request", "CPU µs", goal}),
	}
}

func exactlyOnceSteps(opts options) []step {
	s := opts.scale
	return []step{
		transactionStep("txn", s, 1000),
		warm(s.compactionCost(newUpdates(s.count(gib))), figure{"compact", "CPU s/GiB", ratio(0.7)}),
		warm(joinTimes(opts.Options, s.count(3000)), figure{"streams-run", "s", ratio(1)}, figure{"streams-restore", "s", ratio(1)}),
	}
}

func transactionStep(name string, s scale, count int) step {
	st := warm(transactionTime(s.count(count)), figure{name, "ms at p99", ratio(0.5)}, figure{name + "-median", "ms", target{}})
	st.rehearsal = transactionsFor(s.duration(15 * time.Second))
	return st
}

// The segment that is being written is never compacted, and may hold up to 100 MiB.
func commitSteps(s scale) []step {
	return []step{once(restartAfterCommits(s.count(10_000)),
		figure{"offsets-size", "MiB after the commits", atMost(101)},
		figure{"restart-none", "s to first OffsetFetch", target{}},
		figure{"restart-commits", "s to first OffsetFetch", target{}},
		figure{"restart-extra", "s more after the commits", atMost(0.1)},
	)}
}

func routeSteps(s scale) []step {
	records := s.count(400_000)
	return []step{
		cold(s.routeDelay(5000, 4*time.Second), figure{"route-p99", "ms added", atMost(10)},
			figure{"source-p99", "ms end to end", target{}}, figure{"target-p99", "ms end to end", target{}}),
		cold(s.routeThroughput(backlogOf(5*records)), figure{"route-copy", "records/CPU s", atLeast(500_000)}),
		cold(routeMemory(backlogOf(records), backlogOf(10*records)), figure{"route-memory", "anonymous MiB", target{}},
			figure{"route-memory-10x", "anonymous MiB", target{}}, figure{"route-growth", "times the memory", atMost(1.1)}),
	}
}

func failoverSteps() []step {
	return []step{
		faultStep("kill", killOne(nonController), 2),
		faultStep("kill-controller", killOne(controller), 2),
		faultStep("freeze", freezeOne(nonController), 8),
		faultStep("freeze-controller", freezeOne(controller), 8),
		faultStep("rolling", rollingRestart, 0.5),
		faultStep("kill-all", killAndRestartAll, 10),
	}
}

// faultStep reports the worst round, because its target is a promise about every write.
func faultStep(name string, strike fault, seconds float64) step {
	s := cold(longestWriteWait(strike), figure{name, "s longest write", atMost(seconds)})
	s.summarize = slices.Max[[]float64]
	return s
}

func steadySteps(s scale, soak time.Duration) []step {
	volume, span := s.count(512*mib), s.duration(soak)
	load := electionsUnderLoad(span, smallBatches(volume), largeBatches(volume), newSingles(s.count(20_000)))
	elections := once(load, figure{"elections", "under full load", atMost(0)})
	elections.limit += span
	return []step{elections, once(s.idleCPU, figure{"idle-cpu", "% of a core", atMost(2)})}
}

func partitionSteps(s scale) []step {
	return []step{atBothSizes(s.count(10_000), s.manyPartitions,
		figure{"partitions-cpu", "CPU s to create and write", target{}},
		figure{"partitions-memory", "anonymous MiB", atMost(150)},
		figure{"partitions-idle", "% of a core", atMost(1)},
		figure{"partitions-crash", "s until all are read", atMost(5)},
	)}
}

func crowdSteps(s scale) []step {
	costs := func(name string, more ...figure) []figure {
		return append([]figure{{name + "-cpu", "CPU s", target{}}, {name + "-memory", "anonymous MiB", target{}}}, more...)
	}
	settled := func(name string) []figure { return costs(name, figure{name + "-settled", "s", target{}}) }
	return []step{
		atBothSizes(s.count(10_000), manyConnections, costs("connections")...),
		atBothSizes(s.count(500), largeGroup(), settled("members")...),
		atBothSizes(s.count(500), largeGroup(kgo.ServerSideBalancer()), settled("members-848")...),
		atBothSizes(s.count(5000), s.manyGroups, costs("groups", figure{"groups-crash", "s until all offsets are read", target{}})...),
		atBothSizes(s.count(100_000), manyProducers, costs("producers")...),
		atBothSizes(s.count(100), deafCost, costs("deaf")...),
	}
}

func neighbourSteps(opts options) []step {
	s := opts.scale
	reader := func(name string, bytes, rate int) step {
		return opts.beside(name, 5000, s.count(bytes), coldReader(rate), &relay{senders: 1, rate: rate})
	}
	return []step{
		reader("cold", 512*mib, 120*mib), // a gigabit link
		reader("cold-flat-out", 2*gib, noThrottle),
		opts.beside("compaction", 5000, s.count(gib), compaction, nil),
		opts.beside("deaf", 5000, s.count(100), deafClient, nil),
	}
}

// The throttle is the balancer's default. An operator's move has none unless it is given one.
//
// With one sender, this machine sends and receives what each machine of a real cluster would if all
// of them moved replicas. With three, it bears the load of three.
func moveSteps(opts options) []step {
	move := func(name string, bytes, senders, rate int) step {
		return opts.beside(name, 1000, opts.scale.count(bytes), replicaMove(senders, rate), &relay{senders: senders, rate: rate, keeps: true})
	}
	return []step{
		move("move-one", 384*mib, 1, 32*mib),
		move("move", 384*mib, 3, 32*mib),
		move("move-flat-out", gib, 3, noThrottle),
	}
}
