// The CPU figures: what the broker processes spend on a fixed amount of work.

package main

import "context"

// Reading is so cheap that one pass would be lost in the noise.
const consumePasses = 3

// A load writes a known set of records, and can check that a topic holds exactly those.
type load interface {
	write(context.Context, topic) error
	verify(context.Context, topic) error
}

// onNewTopic runs each round on a topic of its own.
func onNewTopic(round func(context.Context, topic) ([]reading, error)) measurement {
	return func(ctx context.Context, c *cluster) ([]reading, error) {
		return c.withTopic(ctx, func(t topic) ([]reading, error) { return round(ctx, t) })
	}
}

// produceCost is CPU seconds per GiB.
func (s scale) produceCost(b bulk) measurement { return s.writeCost(b, b.gib()) }

// requestCost is CPU microseconds per request.
func (s scale) requestCost(l singles) measurement { return s.writeCost(l, float64(l.count)/1e6) }

func (s scale) writeCost(l load, units float64) measurement {
	return onNewTopic(func(ctx context.Context, t topic) ([]reading, error) {
		cost, err := t.cost(ctx, s.duration(t.Broker.Aftermath()), func() error { return l.write(ctx, t) })
		if err != nil {
			return nil, err
		}
		return []reading{cost.per(units)}, l.verify(ctx, t)
	})
}

// consumeCost is CPU seconds per GiB read from the page cache.
func (s scale) consumeCost(b bulk) measurement {
	return onNewTopic(func(ctx context.Context, t topic) ([]reading, error) {
		if err := b.write(ctx, t); err != nil {
			return nil, err
		}
		if _, err := t.settle(ctx, s.duration(t.Broker.Aftermath())); err != nil {
			return nil, err
		}
		cost, err := t.cost(ctx, 3*settleSlice, func() error { return readRepeatedly(ctx, t, b) })
		if err != nil {
			return nil, err
		}
		return []reading{cost.per(consumePasses * b.gib())}, t.expectStored(ctx, b.count)
	})
}

func readRepeatedly(ctx context.Context, t topic, b bulk) error {
	for range consumePasses {
		if err := t.consume(ctx, b.stream, b.count, func(int) {}); err != nil {
			return err
		}
	}
	return nil
}
