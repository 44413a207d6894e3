// End-to-end latency at a fixed rate that never waits for replies.

package main

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"
)

// The records of this first stretch open connections and sessions, and are not counted.
const leadIn = 500 * time.Millisecond

// A schedule says when each record is due. Delays count from then, not from when the record was
// sent, so a stall is charged to every record that it holds up.
type schedule struct {
	start    time.Time
	interval time.Duration
}

func scheduleFromNow(perSecond int) schedule {
	return schedule{start: time.Now(), interval: time.Second / time.Duration(perSecond)}
}

func (s schedule) due(index int) time.Time          { return s.start.Add(time.Duration(index) * s.interval) }
func (s schedule) recordsIn(span time.Duration) int { return int(span / s.interval) }

// latency gives p99 and p99.9 in milliseconds, from a record's due time to its being consumed.
func (s scale) latency(perSecond int, span time.Duration) measurement {
	records := newStream(kib, 1)
	return s.onTouchedMemory(func(ctx context.Context, t topic) ([]reading, error) {
		pace := scheduleFromNow(perSecond)
		skipped := pace.recordsIn(leadIn)
		delays, err := deliver(ctx, t, records, pace, skipped+s.count(pace.recordsIn(span)))
		if err != nil {
			return nil, err
		}
		counted := delays[skipped:]
		return []reading{{Value: percentile(counted, 0.99)}, {Value: percentile(counted, 0.999)}}, t.expectStored(ctx, len(delays))
	})
}

// deliver returns each record's delay in milliseconds.
func deliver(ctx context.Context, t topic, records stream, pace schedule, count int) ([]float64, error) {
	delays := make([]float64, count)
	ends, ctx := errgroup.WithContext(ctx)
	ends.Go(func() error { return writeOnSchedule(ctx, t, records, pace, count) })
	ends.Go(func() error {
		return t.consume(ctx, records, count, func(i int) { delays[i] = time.Since(pace.due(i)).Seconds() * 1e3 })
	})
	return delays, ends.Wait()
}

func writeOnSchedule(ctx context.Context, t topic, records stream, pace schedule, count int) error {
	client, err := t.producer(ctx)
	if err != nil {
		return err
	}
	defer client.Close()
	acks := kgo.AbortingFirstErrPromise(client)
	for i := 0; i < count && ctx.Err() == nil; i++ {
		sleepUntil(pace.due(i))
		client.Produce(ctx, records.record(i), acks.Promise())
	}
	return acks.Err()
}
