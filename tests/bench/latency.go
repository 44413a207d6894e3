// End-to-end latency at a fixed rate that never waits for replies.

package main

import (
	"context"
	"log"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"carril/tests/bench/internal/rig"
	"carril/tests/bench/internal/stats"
)

// The records of this first stretch open connections and sessions, and are not counted.
const leadIn = 500 * time.Millisecond

const (
	shortestStall = 10 * time.Millisecond
	// Linux reports freed pages to the host two seconds later.
	calmSpan      = 3 * time.Second
	longestUnrest = 30 * time.Second
)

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
	return onCalmMachine(func(ctx context.Context, t topic) ([]reading, error) {
		pace := scheduleFromNow(perSecond)
		skipped := pace.recordsIn(leadIn)
		delays, err := deliver(ctx, t, records, pace, skipped+s.count(pace.recordsIn(span)))
		if err != nil {
			return nil, err
		}
		counted := delays[skipped:]
		return []reading{{Value: stats.Percentile(counted, 0.99)}, {Value: stats.Percentile(counted, 0.999)}}, t.expectStored(ctx, len(delays))
	})
}

// onCalmMachine runs a round on a new topic, once the machine itself has stopped stalling. A virtual
// machine stands still for tens of milliseconds at a time while its host takes back the memory that
// earlier rounds freed, and then both brokers' tails would show only that.
func onCalmMachine(round func(context.Context, topic) ([]reading, error)) measurement {
	return onNewTopic(func(ctx context.Context, t topic) ([]reading, error) {
		awaitCalm(ctx)
		return round(ctx, t)
	})
}

func awaitCalm(ctx context.Context) {
	began := time.Now()
	for calmSince := began; time.Since(calmSince) < calmSpan && ctx.Err() == nil; {
		if time.Since(began) > longestUnrest {
			log.Print("the machine keeps stalling, which will show in both brokers' latency")
			return
		}
		due := time.Now().Add(time.Millisecond)
		rig.SleepUntil(due)
		if time.Since(due) > shortestStall {
			calmSince = time.Now()
		}
	}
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
		rig.SleepUntil(pace.due(i))
		client.Produce(ctx, records.record(i), acks.Promise())
	}
	return acks.Err()
}
