// Every case, with its traffic and targets.

package main

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	headlineGroupCase = "hot"
	headlineRouteCase = "route"
	headlineNodeCase  = "leaders"

	wanderPeriod = time.Minute
)

// The targets of a group that must recover, and of one that must be left alone.
var (
	backlogGone = atMost(pollLimit)
	recovers    = groupTargets{backlog: backlogGone, delay: atMost(1)}
	wins        = groupTargets{firstMove: atMost(30), moves: atMost(8), backlog: backlogGone, delay: atMost(1)}
	staysPut    = groupTargets{moves: atMost(0)}
)

var groupCases = []groupCase{
	{label: label{headlineGroupCase, "75% of the traffic on one consumer"}, traffic: hotConsumer(0), targets: wins},
	{
		label: label{"hot-848", "75% on one consumer, KIP-848"}, traffic: hotConsumer(0), targets: wins,
		// franz-go always names an assignor in this protocol, and by default such a group only gets advice.
		protocol: consumerProtocol, assignment: "load",
	},
	{label: label{"slow", "One consumer three times slower"}, traffic: even(groupRate), targets: recovers, slowdown: 3},
	{label: label{"zipf", "Zipf traffic"}, traffic: zipf(), targets: recovers},
	{
		label: label{"wander", "A hot spot that wanders"}, traffic: wandering(), targets: recovers,
		laterShifts: []time.Duration{wanderPeriod, 2 * wanderPeriod},
	},
	{label: label{"key", "One key at 90%"}, traffic: oneHotSlot(), hotKey: "celebrity"},
	{
		label: label{headlineRouteCase, "One key at 90%, with a route on Carril"}, traffic: oneHotSlot(), hotKey: "celebrity",
		hotRate: 100, targets: groupTargets{backlog: backlogGone, delay: atMost(1), redelivered: atMost(0)},
	},
	{label: label{"even", "Even traffic"}, traffic: even(groupRate), targets: staysPut},
	{label: label{"bursts", "Short bursts"}, traffic: bursts(), targets: staysPut},
	{label: label{"overload", "Everyone lags"}, traffic: even(2 * groupRate), targets: staysPut},
}

var nodeCases = []nodeCase{
	{label: label{headlineNodeCase, "90% of the traffic on one node"}, replicas: 3, evenAfter: atMost(20), moves: atMost(10)},
	{label: label{"replicas", "90% on one node, one replica"}, replicas: 1},
}

type label struct {
	Name  string `json:"case"`
	Title string `json:"title"`
}

// A protocol is what a consumer is given beyond franz-go's default, which is cooperative-sticky.
type protocol []kgo.Opt

var consumerProtocol = protocol{kgo.ServerSideBalancer()}

// A stage is a set of cases that run side by side on one new cluster of each broker.
type stage struct {
	nodes int
	cases []benchCase
}

// Each node case has a cluster to itself, since the balancer weighs all of a node's traffic.
func allStages() []stage {
	stages := []stage{{nodes: 1}}
	for _, c := range groupCases {
		stages[0].cases = append(stages[0].cases, c)
	}
	for _, c := range nodeCases {
		stages = append(stages, stage{nodes: nodeCount, cases: []benchCase{c}})
	}
	return stages
}

func stagesOf(names []string) (chosen []stage) {
	for _, s := range allStages() {
		s.cases = slices.DeleteFunc(s.cases, func(c benchCase) bool { return !slices.Contains(names, c.name()) })
		if len(s.cases) > 0 {
			chosen = append(chosen, s)
		}
	}
	return chosen
}

func (l label) name() string { return l.Name }

func caseNames() (names []string) {
	for _, s := range allStages() {
		for _, c := range s.cases {
			names = append(names, c.name())
		}
	}
	return names
}
