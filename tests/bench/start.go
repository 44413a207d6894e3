// How long a single node takes to be of use, counted from the start of its process.

package main

import (
	"context"
	"errors"
	"time"

	"carril/tests/bench/internal/rig"
)

// startUp is the seconds to the first Metadata reply that names a broker, on an empty directory.
func startUp(ctx context.Context, c *cluster) ([]reading, error) {
	if err := c.startEmpty(ctx); err != nil {
		return nil, err
	}
	return c.timeUntil(ctx, "to answer Metadata", func(n *rig.Node) error {
		metadata, err := n.Metadata(ctx)
		if err == nil && len(metadata.Brokers) == 0 {
			return errors.New("it lists no broker")
		}
		return err
	})
}

// crashRecovery is the seconds to the first record read, after a kill -9 that closely follows the
// last write. Every record must still be there.
func crashRecovery(stored bulk) measurement {
	return onNewTopic(func(ctx context.Context, t topic) ([]reading, error) {
		if err := stored.write(ctx, t); err != nil {
			return nil, err
		}
		readings, err := crashAndRead(ctx, t, stored)
		if err != nil {
			return nil, err
		}
		return readings, stored.verify(ctx, t)
	})
}

func crashAndRead(ctx context.Context, t topic, stored bulk) ([]reading, error) {
	t.Kill()
	if err := t.restart(t.Nodes...); err != nil {
		return nil, err
	}
	return t.timeUntil(ctx, "to serve a record", func(n *rig.Node) error {
		record, err := firstRecord(ctx, n, t.name)
		if err == nil {
			_, err = (&audit{stream: stored.stream, want: stored.count}).admit(record)
		}
		return err
	})
}

// timeUntil stops the clock when check passes, and then lets the node finish starting.
func (c *cluster) timeUntil(ctx context.Context, what string, check func(*rig.Node) error) ([]reading, error) {
	if err := c.AwaitEach(ctx, what, check); err != nil {
		return nil, err
	}
	took := time.Since(c.Nodes[0].Process.Started)
	return []reading{{Value: took.Seconds()}}, c.awaitIdle(ctx)
}
