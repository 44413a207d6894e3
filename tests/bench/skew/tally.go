// The bytes that each node took as a leader, and the imbalance between the nodes.

package main

import (
	"maps"
	"math"
	"slices"
	"time"

	"carril/tests/bench/internal/stats"
)

// The nodes are even once the imbalance has been no higher than this for so many seconds in a row.
const (
	evenEnough  = 1.1
	evenSeconds = 5
)

// A tally holds bytes by second and node.
type tally map[int]map[int]float64

func (t tally) add(at time.Duration, node, bytes int) {
	second := secondEnding(at)
	if t[second] == nil {
		t[second] = map[int]float64{}
	}
	t[second][node] += float64(bytes)
}

// imbalance is the busiest node's bytes over the mean between two seconds, or nil without any.
func (t tally) imbalance(from, until int) *float64 {
	byNode := map[int]float64{}
	for second := from + 1; second <= until; second++ {
		for node, bytes := range t[second] {
			byNode[node] += bytes
		}
	}
	if len(byNode) == 0 {
		return nil
	}
	loads := slices.Collect(maps.Values(byNode))
	return new(math.Round(1000*slices.Max(loads)*nodeCount/stats.Sum(loads)) / 1000)
}

func (t tally) curve(first, last int) (curve []point) {
	for at := first; at <= last; at++ {
		if imbalance := t.imbalance(at-1, at); imbalance != nil {
			curve = append(curve, point{At: at, Value: *imbalance})
		}
	}
	return curve
}

// evenFrom is the end of the first even second after the shift that begins a row of them.
func evenFrom(curve []point) *float64 {
	row := 0
	for i, p := range curve {
		if row++; p.At <= 0 || p.Value > evenEnough {
			row = 0
		}
		if row == evenSeconds {
			return new(float64(curve[i+1-row].At))
		}
	}
	return nil
}
