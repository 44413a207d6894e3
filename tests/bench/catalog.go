// Every suite, with its workloads and targets.

package main

import (
	"cmp"
	"slices"
	"time"

	"carril/tests/bench/internal/rig"
)

const loadedMemory = "memory-loaded"

func catalog(opts options) []suite {
	return []suite{
		{name: "node", nodes: 1, rounds: cmp.Or(opts.rounds, 3), steps: nodeSteps(opts.scale)},
		{name: "cluster", nodes: 3, rounds: cmp.Or(opts.rounds, 3), steps: clusterSteps(opts.scale)},
		// Timeouts decide these figures, so they vary little, and a round of Kafka's takes minutes.
		{name: "failover", nodes: 3, rounds: cmp.Or(opts.rounds, 1), steps: failoverSteps()},
		{name: "steady", nodes: 3, rounds: 1, steps: steadySteps(opts.scale, opts.soak), onlyFor: rig.CarrilName},
		// For -baseline. The difference is small, so it takes many rounds to tell it from noise.
		{name: "metering", nodes: 1, rounds: cmp.Or(opts.rounds, 9), steps: meteringSteps(opts.scale)},
	}
}

func nodeSteps(s scale) []step {
	volume := s.count(512 * mib)
	return []step{
		cold(startUp, figure{"start", "s to first Metadata", ratio(0.05)}),
		once(memoryPerNode, figure{"memory-idle", "anonymous MiB", ratio(0.06)}),
		warm(s.produceCost(smallBatches(volume)), figure{"produce-16k", "CPU s/GiB", ratio(0.7)}),
		warm(s.produceCost(largeBatches(volume)), figure{"produce-1m", "CPU s/GiB", ratio(0.8)}),
		warm(s.produceCost(tinyRecords(volume/2)), figure{"produce-lz4", "CPU s/GiB", ratio(0.7)}),
		warm(s.consumeCost(largeBatches(volume)), figure{"consume", "CPU s/GiB", ratio(1)}),
		warm(s.requestCost(newSingles(s.count(60_000))), figure{"request", "CPU µs", ratio(0.5)}),
		warm(s.latency(5000, 4*time.Second), figure{"p99", "ms end to end", ratio(0.7)}, figure{"p99.9", "ms end to end", target{}}),
		once(memoryPerNode, figure{loadedMemory, "anonymous MiB", ratio(0.12)}),
		cold(crashRecovery(largeBatches(4*volume)), figure{"crash", "s to first read", ratio(0.2)}),
	}
}

func clusterSteps(s scale) []step {
	volume, goal := s.count(256*mib), ratio(0.6)
	return []step{
		once(memoryPerNode, figure{"memory-idle", "anonymous MiB/node", target{}}),
		warm(s.produceCost(smallBatches(volume)), figure{"produce-16k", "CPU s/GiB", goal}),
		warm(s.produceCost(largeBatches(volume)), figure{"produce-1m", "CPU s/GiB", goal}),
		warm(s.produceCost(tinyRecords(volume/2)), figure{"produce-lz4", "CPU s/GiB", goal}),
		warm(s.consumeCost(largeBatches(volume)), figure{"consume", "CPU s/GiB", goal}),
		warm(s.requestCost(newSingles(s.count(12_000))), figure{"request", "CPU µs", goal}),
		warm(s.latency(1000, 6*time.Second), figure{"p99", "ms end to end", goal}, figure{"p99.9", "ms end to end", target{}}),
		once(memoryPerNode, figure{loadedMemory, "anonymous MiB/node", target{}}),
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
