// What a route costs in delay, CPU and memory.

package main

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"carril/tests/bench/internal/rig"
	"carril/tests/bench/internal/stats"
)

// A route has its source's name. It is a spread route, which does all that a fanout does and counts
// keys as well, with the default of 64 lanes.
type route struct{ source, target topic }

func routeFrom(source topic) route {
	return route{source: source, target: topic{source.cluster, "lanes-of-" + source.name}}
}

func (r route) create(ctx context.Context) error {
	return r.source.CreateRoute(ctx, rig.Route{Name: r.source.name, Source: r.source.name, Target: r.target.name, Mode: "spread"})
}

func (r route) delete(ctx context.Context) error {
	if err := r.source.DeleteRoute(ctx, r.source.name); err != nil {
		return err
	}
	return r.target.delete(ctx)
}

// routeDelay gives three p99s in milliseconds: of how much later each record reaches a reader of
// the target than one of the source, and of its whole way to each of them.
func (s scale) routeDelay(perSecond int, span time.Duration) measurement {
	records := newStream(kib, 1).keyed()
	return onCalmMachine(func(ctx context.Context, t topic) ([]reading, error) {
		r := routeFrom(t)
		if err := inTurn(func() error { return r.create(ctx) }, func() error { return r.target.expectStored(ctx, 0) }); err != nil {
			return nil, err
		}
		pace := scheduleFromNow(perSecond)
		skipped := pace.recordsIn(leadIn)
		direct, routed, err := r.deliver(ctx, records, pace, skipped+s.count(pace.recordsIn(span)))
		if err != nil {
			return nil, err
		}
		p99 := func(delays []float64) reading { return reading{Value: stats.Percentile(delays[skipped:], 0.99)} }
		return []reading{p99(differences(routed, direct)), p99(direct), p99(routed)}, r.delete(ctx)
	})
}

// deliver returns each record's delay in milliseconds, at the source and at the target.
func (r route) deliver(ctx context.Context, records stream, pace schedule, count int) (direct, routed []float64, err error) {
	routed = make([]float64, count)
	ends, ctx := errgroup.WithContext(ctx)
	ends.Go(func() (err error) { direct, err = deliver(ctx, r.source, records, pace, count); return err })
	ends.Go(func() error {
		return r.verify(ctx, records, count, func(i int) { routed[i] = time.Since(pace.due(i)).Seconds() * 1e3 })
	})
	err = ends.Wait()
	return direct, routed, err
}

// backlogOf has 100-byte values, each with a key of its own.
func backlogOf(records int) bulk {
	return newBulk(100*records, 100, 16*kib, kgo.NoCompression()).withKeys()
}

// routeThroughput is the records of a backlog that are copied per CPU second.
func (s scale) routeThroughput(b bulk) measurement {
	return onNewTopic(func(ctx context.Context, t topic) ([]reading, error) {
		var cost reading
		aftermath := s.duration(t.Broker.Aftermath())
		err := routeFrom(t).workOff(ctx, b, func(copyAll func() error) (err error) {
			if _, err = t.settle(ctx, aftermath); err == nil {
				cost, err = t.cost(ctx, aftermath, copyAll)
			}
			return err
		})
		return []reading{{Value: float64(b.count) / cost.Value, Wall: cost.Wall}}, err
	})
}

// routeMemory gives the peak of anonymous MiB while each backlog is copied, and their ratio.
func routeMemory(small, large bulk) measurement {
	return func(ctx context.Context, c *cluster) ([]reading, error) {
		low, err := c.withTopic(ctx, func(t topic) ([]reading, error) { return peakOfCopying(ctx, t, small) })
		if err != nil {
			return nil, err
		}
		high, err := c.withTopic(ctx, func(t topic) ([]reading, error) { return peakOfCopying(ctx, t, large) })
		if err != nil {
			return nil, err
		}
		return []reading{low[0], high[0], high[0].per(low[0].Value)}, nil
	}
}

// peakOfCopying starts a new process, which has no spare memory from the writing to use up.
func peakOfCopying(ctx context.Context, t topic, b bulk) ([]reading, error) {
	var peak float64
	err := routeFrom(t).workOff(ctx, b, func(copyAll func() error) error {
		return inTurn(
			func() error { return t.bounce(ctx) },
			func() error { return t.awaitIdle(ctx) },
			func() (err error) { peak, err = t.peakMemoryDuring(copyAll); return err },
		)
	})
	return []reading{{Value: peak}}, err
}

// workOff writes a backlog, has observe run the copying of it, and checks the copy.
func (r route) workOff(ctx context.Context, b bulk, observe func(copyAll func() error) error) error {
	return inTurn(
		func() error { return b.write(ctx, r.source) },
		func() error { return observe(func() error { return r.copyAll(ctx, b.count) }) },
		func() error { return r.verify(ctx, b.stream, b.count, func(int) {}) },
		func() error { return r.delete(ctx) },
	)
}

func (r route) copyAll(ctx context.Context, count int) error {
	if err := r.create(ctx); err != nil {
		return err
	}
	return r.target.withAdmin(func(admin *kadm.Client) error {
		return watch(ctx, "the route to fill "+r.target.name, func() (bool, error) {
			stored, err := r.target.stored(ctx, admin)
			return stored >= count, err
		})
	})
}

// verify fails unless the target holds the first count records of the stream and nothing else.
func (r route) verify(ctx context.Context, s stream, count int, arrived func(index int)) error {
	if err := r.target.read(ctx, count, newCopies(s, count).admit, arrived); err != nil {
		return err
	}
	return r.target.expectStored(ctx, count)
}

// copies checks that a target has each record once, and each source partition's in order in a lane.
type copies struct {
	stream
	seen []bool
	next map[[2]int32]int64 // by source partition and lane
}

func newCopies(s stream, count int) *copies {
	return &copies{stream: s, seen: make([]bool, count), next: map[[2]int32]int64{}}
}

func (c *copies) admit(r *kgo.Record) (int, error) {
	partition, offset := int32(decimalHeader(r, "carril.source.partition")), decimalHeader(r, "carril.source.offset")
	index, way := c.indexAt(partition, offset), [2]int32{partition, r.Partition}
	switch {
	case partition < 0 || offset < 0 || index >= len(c.seen) || !c.matches(index, r):
		return 0, fmt.Errorf("lane %d holds at offset %d a record that is not the source's", r.Partition, r.Offset)
	case c.seen[index] || offset < c.next[way]:
		return 0, fmt.Errorf("lane %d holds at offset %d a record that is doubled or out of order", r.Partition, r.Offset)
	}
	c.seen[index], c.next[way] = true, offset+1
	return index, nil
}

// decimalHeader is -1 for a header that is missing or no number.
func decimalHeader(r *kgo.Record, name string) int64 {
	for _, h := range r.Headers {
		if h.Key != name {
			continue
		}
		if number, err := strconv.ParseInt(string(h.Value), 10, 64); err == nil {
			return number
		}
	}
	return -1
}
