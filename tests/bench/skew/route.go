// A group that reads through a route. On Kafka, which has none, it reads the source.

package main

import (
	"context"
	"time"

	"carril/tests/bench/internal/rig"
)

const longestDrain = 10 * time.Second

func (g *group) isRouted() bool { return g.hotRate > 0 && g.source.hasAPI() }

func (g *group) createTopics(ctx context.Context) error {
	g.topic = g.source
	if err := g.source.create(ctx, 1); err != nil || !g.isRouted() {
		return err
	}
	g.topic.name += ".spread"
	err := g.source.CreateRoute(ctx, rig.Route{
		Name: g.Name, Source: g.source.name, Target: g.topic.name,
		Mode: "spread", Partitions: g.topic.partitions, HotRate: g.hotRate,
	})
	if err != nil {
		return err
	}
	return g.topic.awaitLeaders(ctx)
}

// drain lets the consumers finish. While a key's records are under way in several lanes, one that
// was overtaken cannot be told from one that was skipped.
func (g *group) drain(ctx context.Context) {
	for began := time.Now(); time.Since(began) < longestDrain && rig.Pause(ctx, tick) == nil; {
		if _, waiting := g.ledger.tally(); waiting == 0 {
			return
		}
	}
}

// accountForCopies has two zeros if the target holds each record exactly once.
func (g *group) accountForCopies(ctx context.Context) ([]figure, error) {
	issued, waiting := g.ledger.tally()
	stored, err := g.topic.stored(ctx)
	return []figure{
		atMost(0).count("records never handled", waiting),
		atMost(0).count("records in the target, less those written", stored-issued),
	}, err
}
