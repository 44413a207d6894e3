// Many clients, each waiting for one small record at a time.

package main

import (
	"context"
	"fmt"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

const waitingClients = 16

// A singles load makes one request for each of its records.
type singles struct {
	stream
	count int
}

func newSingles(count int) singles {
	return singles{stream: newStream(100, 1).uniform(), count: count}
}

func (s singles) write(ctx context.Context, t topic) error {
	var taken atomic.Int64
	clients, ctx := errgroup.WithContext(ctx)
	for range waitingClients {
		clients.Go(func() error { return s.writeShare(ctx, t, &taken) })
	}
	return clients.Wait()
}

func (s singles) writeShare(ctx context.Context, t topic, taken *atomic.Int64) error {
	client, err := t.producer(ctx)
	if err != nil {
		return err
	}
	defer client.Close()
	for n := int(taken.Add(1)); n <= s.count; n = int(taken.Add(1)) {
		if err := client.ProduceSync(ctx, s.record(n-1)).FirstErr(); err != nil {
			return fmt.Errorf("writing to %s: %w", t.name, err)
		}
	}
	return nil
}

func (s singles) verify(ctx context.Context, t topic) error { return t.verify(ctx, s.stream, s.count) }
