// What a neighbour's work does to the latency of live traffic.

package main

import (
	"context"
	"errors"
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

// A slowdown is one figure's neighbour, at one size.
type slowdown struct {
	name   string
	n      neighbour
	size   int
	target target
}

func bothSizes(name string, full int, n neighbour, t target) []slowdown {
	return []slowdown{{name + "-tenth", n, tenthOf(full), t}, {name, n, full, t}}
}

// beside measures the p99 of live traffic alone, and then beside a neighbour at a tenth of its size
// and at the full one. A floor is measured likewise.
func (o options) beside(name string, perSecond, full int, n neighbour, floor *relay) step {
	live := liveTraffic{perSecond: perSecond, span: o.scale.duration(liveSpan), cores: o.cores.live}
	cases := bothSizes("beside-"+name, full, n, atMost(mostSlowdown))
	if floor != nil {
		cases = append(cases, bothSizes("floor-"+name, full, floor.insteadOf(n), target{})...)
	}
	figures := []figure{{"before-" + name, "ms at p99", target{}}}
	for _, it := range cases {
		figures = append(figures,
			figure{it.name, "times that p99", it.target},
			figure{it.name + "-stalls", "times, with the machine's stalls", target{}},
			figure{it.name + "-stalled", "% of records in those", target{}})
	}
	return cold(func(ctx context.Context, c *cluster) ([]reading, error) {
		alone, err := live.p99(ctx, c, untilLiveEnds)
		if err != nil {
			return nil, err
		}
		readings := []reading{alone.calm}
		for _, it := range cases {
			p99, err := live.p99Beside(ctx, c, it.n, it.size)
			if err != nil {
				return nil, err
			}
			// Over the calm p99 too: a stall in the round alone would flatter every other.
			readings = append(readings, p99.calm.per(alone.calm.Value), p99.all.per(alone.calm.Value), reading{Value: 100 * p99.stalledShare})
		}
		return readings, nil
	}, figures...)
}

// A tail is a p99 of all records, and of those that no stall of the machine has touched.
type tail struct {
	all, calm    reading
	stalledShare float64
}

func untilLiveEnds(liveEnded <-chan struct{}) error {
	<-liveEnded
	return nil
}

type liveTraffic struct {
	perSecond int
	span      time.Duration
	cores     string
}

func (l liveTraffic) p99Beside(ctx context.Context, c *cluster, n neighbour, size int) (tail, error) {
	d, err := n(ctx, c, size)
	if err != nil {
		return tail{}, err
	}
	p99, err := l.p99(ctx, c, d.run)
	if err != nil {
		return tail{}, err
	}
	return p99, d.delete(ctx)
}

// p99 counts only the records that fall due while the work runs, whose time is the reading's Wall.
func (l liveTraffic) p99(ctx context.Context, c *cluster, work func(<-chan struct{}) error) (p99 tail, err error) {
	_, err = onCalmMachine(func(ctx context.Context, t topic) ([]reading, error) {
		var both errgroup.Group
		var delays []float64
		var took time.Duration
		var pace schedule
		var err error
		seen := stallsDuring(func() {
			pace = scheduleFromNow(l.perSecond)
			pace.start = pace.start.Add(liveStartUp)
			liveEnded := make(chan struct{})
			both.Go(func() (err error) {
				defer close(liveEnded)
				delays, err = deliverApart(ctx, t, l.cores, pace, pace.recordsIn(leadIn+l.span))
				return err
			})
			both.Go(func() error {
				rig.SleepUntil(pace.start.Add(leadIn))
				defer func() { took = time.Since(pace.start) - leadIn }()
				return work(liveEnded)
			})
			err = both.Wait()
		})
		if err != nil {
			return nil, err
		}
		first, end := pace.recordsIn(leadIn), min(len(delays), pace.recordsIn(leadIn+max(took, shortestWindow)))
		var calm []float64
		for i := first; i < end; i++ {
			if due := pace.due(i); !seen.touch(due, due.Add(time.Duration(delays[i]*1e6))) {
				calm = append(calm, delays[i])
			}
		}
		if len(calm) == 0 {
			return nil, errors.New("the machine stalled throughout")
		}
		p99 = tail{
			all:          reading{Value: stats.Percentile(delays[first:end], 0.99), Wall: took.Seconds()},
			calm:         reading{Value: stats.Percentile(calm, 0.99), Wall: took.Seconds()},
			stalledShare: 1 - float64(len(calm))/float64(end-first),
		}
		return nil, t.expectStored(ctx, len(delays))
	})(ctx, c)
	return p99, err
}
