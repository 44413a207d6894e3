// Writing at a fixed rate that never waits for the broker.

package main

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"carril/tests/bench/internal/rig"
)

const (
	// Records fall due in bunches, or eighteen cases at once would not fit on two cores.
	tick = 50 * time.Millisecond
	// More than any case writes, so that Produce never blocks.
	bufferedRecords = 1 << 20
	longestFlush    = time.Minute
)

// A clock counts from the shift, so the lead-in has negative times.
type clock struct{ shift time.Time }

func shiftIn(leadIn time.Duration) clock { return clock{shift: time.Now().Add(leadIn)} }

func (c clock) now() time.Duration { return time.Since(c.shift) }

func (c clock) await(ctx context.Context, at time.Duration) error {
	return rig.Pause(ctx, at-c.now())
}

// A feed is all that a case writes.
type feed struct {
	clock
	from, until time.Duration
	traffic     traffic
	slots       []int32 // the partition of each slot
	compose     func(partition int32, due time.Duration) *kgo.Record
	acked       func(r *kgo.Record, due time.Duration)
}

// write returns once every record is acknowledged. No write may fail.
func (f feed) write(ctx context.Context, t topic) error {
	client, err := t.client(kgo.DefaultProduceTopic(t.name), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.MaxBufferedRecords(bufferedRecords))
	if err != nil {
		return err
	}
	defer client.Close()
	writing, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	owed := make(dealer, len(f.slots))
	for due := f.from; due < f.until && f.await(writing, due) == nil; due += tick {
		for _, slot := range owed.deal(f.traffic(due), tick) {
			client.Produce(writing, f.compose(f.slots[slot], due), f.promise(due, fail))
		}
	}
	return flush(writing, client)
}

func (f feed) promise(due time.Duration, fail context.CancelCauseFunc) func(*kgo.Record, error) {
	return func(r *kgo.Record, err error) {
		if err != nil {
			fail(fmt.Errorf("a write to partition %d failed: %w", r.Partition, err))
		} else if f.acked != nil {
			f.acked(r, due)
		}
	}
}

func flush(ctx context.Context, client *kgo.Client) error {
	ctx, cancel := context.WithTimeoutCause(ctx, longestFlush, fmt.Errorf("writes are unanswered after %s", longestFlush))
	defer cancel()
	_ = client.Flush(ctx) // It fails only with the context, whose cause says more.
	return context.Cause(ctx)
}
