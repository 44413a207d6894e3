// What a neighbour's work does to the latency of live traffic.

package main

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"carril/tests/bench/internal/rig"
	"carril/tests/bench/internal/stats"
)

const (
	liveSpan = 4 * time.Second
	// A p99 needs some records, however soon the neighbour is done.
	shortestWindow = 500 * time.Millisecond
	mostSlowdown   = 2
)

// A neighbour readies work of some size, on a topic of its own.
type neighbour func(ctx context.Context, c *cluster, size int) (disturbance, error)

type disturbance struct {
	topic
	run func(liveEnded <-chan struct{}) error
}

// beside measures the p99 of live traffic alone, and then beside a neighbour at a tenth of its size
// and at the full one.
func (s scale) beside(name string, perSecond, full int, n neighbour) step {
	live := liveTraffic{perSecond: perSecond, span: s.duration(liveSpan)}
	return cold(func(ctx context.Context, c *cluster) ([]reading, error) {
		var alone, tenth, whole reading
		err := inTurn(
			func() (err error) { alone, err = live.p99(ctx, c, untilLiveEnds); return err },
			func() (err error) { tenth, err = live.p99Beside(ctx, c, n, max(1, full/shrinkage)); return err },
			func() (err error) { whole, err = live.p99Beside(ctx, c, n, full); return err },
		)
		return []reading{alone, tenth.per(alone.Value), whole.per(alone.Value)}, err
	},
		figure{"before-" + name, "ms at p99", target{}},
		figure{"beside-" + name + "-tenth", "times that p99", atMost(mostSlowdown)},
		figure{"beside-" + name, "times that p99", atMost(mostSlowdown)},
	)
}

func untilLiveEnds(liveEnded <-chan struct{}) error {
	<-liveEnded
	return nil
}

type liveTraffic struct {
	perSecond int
	span      time.Duration
}

func (l liveTraffic) p99Beside(ctx context.Context, c *cluster, n neighbour, size int) (reading, error) {
	d, err := n(ctx, c, size)
	if err != nil {
		return reading{}, err
	}
	p99, err := l.p99(ctx, c, d.run)
	if err != nil {
		return reading{}, err
	}
	return p99, d.delete(ctx)
}

// p99 counts only the records that fall due while the work runs, whose time is the reading's Wall.
func (l liveTraffic) p99(ctx context.Context, c *cluster, work func(<-chan struct{}) error) (p99 reading, err error) {
	records := newStream(kib, 1)
	_, err = onCalmMachine(func(ctx context.Context, t topic) ([]reading, error) {
		var both errgroup.Group
		var delays []float64
		var took time.Duration
		pace, liveEnded := scheduleFromNow(l.perSecond), make(chan struct{})
		both.Go(func() (err error) {
			defer close(liveEnded)
			delays, err = deliver(ctx, t, records, pace, pace.recordsIn(leadIn+l.span))
			return err
		})
		both.Go(func() error {
			rig.SleepUntil(pace.start.Add(leadIn))
			defer func() { took = time.Since(pace.start) - leadIn }()
			return work(liveEnded)
		})
		if err := both.Wait(); err != nil {
			return nil, err
		}
		counted := delays[pace.recordsIn(leadIn):min(len(delays), pace.recordsIn(leadIn+max(took, shortestWindow)))]
		p99 = reading{Value: stats.Percentile(counted, 0.99), Wall: took.Seconds()}
		return nil, t.expectStored(ctx, len(delays))
	})(ctx, c)
	return p99, err
}
