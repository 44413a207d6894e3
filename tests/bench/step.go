// One workload, measured in rounds that alternate between the brokers.

package main

import (
	"context"
	"fmt"
	"log"
	"slices"
	"time"

	"carril/tests/bench/internal/rig"
	"carril/tests/bench/internal/stats"
)

const (
	longestRound = 5 * time.Minute
	// A new JVM can pause on a plateau before its compiler is done, so it gets some rounds regardless.
	fewestWarmRounds = 5
	mostWarmRounds   = 10
)

// A measurement runs one round, and returns a reading for each figure of its step.
type measurement func(context.Context, *cluster) ([]reading, error)

type reading struct {
	Value float64 `json:"value"`
	// Wall is the seconds that the measured work took, where that is not the value itself.
	Wall float64 `json:"wall_seconds,omitzero"`
}

func (r reading) per(units float64) reading { return reading{Value: r.Value / units, Wall: r.Wall} }

type regime int

const (
	singleRound regime = iota
	coldRounds
	warmedRounds
)

type step struct {
	regime    regime
	measure   measurement
	figures   []figure
	summarize func([]float64) float64
	limit     time.Duration
	// rehearsal, if any, starts Kafka's warm-up where a round is too short to get its code compiled.
	rehearsal measurement
}

func once(m measurement, figures ...figure) step { return newStep(singleRound, m, figures) }
func cold(m measurement, figures ...figure) step { return newStep(coldRounds, m, figures) }
func warm(m measurement, figures ...figure) step { return newStep(warmedRounds, m, figures) }

func newStep(r regime, m measurement, figures []figure) step {
	return step{regime: r, measure: m, figures: figures, summarize: stats.Median, limit: longestRound}
}

// floored tells whether the floor runs this step too.
func (s step) floored() bool {
	return slices.ContainsFunc(s.figures, func(f figure) bool { return f.target.floored })
}

func isFloor(b rig.Broker) bool { return b.Name() == rig.FloorName }

// run alternates between the clusters, because a machine's speed drifts within minutes.
func (s step) run(ctx context.Context, clusters []*cluster, rounds int, memory *reserve) ([]row, error) {
	if !s.floored() {
		clusters = slices.DeleteFunc(slices.Clone(clusters), func(c *cluster) bool { return isFloor(c.Broker) })
	}
	memory.refill()
	for _, c := range clusters {
		if err := s.warmUp(ctx, c); err != nil {
			return nil, err
		}
	}
	if s.regime == singleRound {
		rounds = 1
	}
	results := map[string][][]reading{}
	for i := range rounds {
		for _, c := range clusters {
			memory.refill()
			readings, err := s.round(ctx, c, fmt.Sprint("round ", i+1))
			if err != nil {
				return nil, err
			}
			results[c.Broker.Name()] = append(results[c.Broker.Name()], readings)
		}
	}
	return s.rows(results), nil
}

// warmUp drops Kafka's rounds until the figure is flat. The others are compiled ahead and get none.
func (s step) warmUp(ctx context.Context, c *cluster) error {
	if s.regime != warmedRounds || c.Broker.Name() != rig.KafkaName {
		return nil
	}
	if err := s.rehearse(ctx, c); err != nil {
		return err
	}
	var costs []float64
	for !isFlat(costs) || c.warmRounds < fewestWarmRounds {
		if len(costs) == mostWarmRounds {
			log.Printf("%s is still falling after %d rounds; measuring it anyway", s.figures[0].name, len(costs))
			break
		}
		readings, err := s.round(ctx, c, "warm-up")
		if err != nil {
			return err
		}
		costs = append(costs, readings[0].Value)
		c.warmRounds++
	}
	return nil
}

func (s step) rehearse(ctx context.Context, c *cluster) error {
	if s.rehearsal == nil {
		return nil
	}
	s.measure = s.rehearsal
	_, err := s.round(ctx, c, "rehearsal")
	return err
}

func (s step) round(ctx context.Context, c *cluster, label string) ([]reading, error) {
	limited, cancel := context.WithTimeout(ctx, s.limit)
	defer cancel()
	readings, err := s.measure(limited, c)
	if err != nil {
		return nil, fmt.Errorf("%s of %s: %w", s.figures[0].name, c.Broker.Name(), err)
	}
	for i, f := range s.figures {
		log.Printf("%-6s %-26s %-9s %8s %s", c.Broker.Name(), f.name, label, number(readings[i].Value), f.unit)
	}
	return readings, nil
}

func (s step) rows(results map[string][][]reading) []row {
	var rows []row
	for i, f := range s.figures {
		other := slices.Concat(results[rig.KafkaName], results[rig.BaselineName])
		rows = append(rows, newRow(f, s.series(other, i), s.series(results[rig.CarrilName], i), s.series(results[rig.FloorName], i)))
	}
	return rows
}

// series picks one figure out of a broker's rounds. It is nil for a broker that did not run.
func (s step) series(rounds [][]reading, figure int) *series {
	var readings []reading
	for _, round := range rounds {
		readings = append(readings, round[figure])
	}
	if readings == nil {
		return nil
	}
	return newSeries(readings, s.summarize)
}
