// A cluster that nothing is wrong with: no elections under load, no CPU at rest.

package main

import (
	"context"
	"log"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	idlePartitions = 3000
	idleSpan       = 30 * time.Second
)

// electionsUnderLoad counts how far the quorum's epoch and all leader epochs advance. The loads
// run side by side, each on one topic after another: the disk never fills and the load never lets up.
func electionsUnderLoad(span time.Duration, loads ...load) measurement {
	return onNewTopic(func(ctx context.Context, bystander topic) ([]reading, error) {
		run := soak{cluster: bystander.cluster, until: time.Now().Add(span)}
		began := time.Now()
		err := run.countElections(ctx, bystander.quorumEpoch, func() error {
			return run.countElections(ctx, bystander.leaderEpochs, func() error { return run.keepUp(ctx, loads) })
		})
		return []reading{{Value: float64(run.elections.Load()), Wall: time.Since(began).Seconds()}}, err
	})
}

type soak struct {
	*cluster
	until     time.Time
	elections atomic.Int64
}

func (s *soak) keepUp(ctx context.Context, loads []load) error {
	lanes, ctx := errgroup.WithContext(ctx)
	for _, l := range loads {
		lanes.Go(func() (err error) {
			for err == nil && time.Now().Before(s.until) {
				_, err = s.withTopic(ctx, func(t topic) ([]reading, error) { return nil, s.pass(ctx, t, l) })
			}
			return err
		})
	}
	return lanes.Wait()
}

func (s *soak) pass(ctx context.Context, t topic, l load) error {
	ctx, cancel := context.WithTimeout(ctx, longestRound)
	defer cancel()
	return s.countElections(ctx, t.leaderEpochs, func() error {
		if err := l.write(ctx, t); err != nil {
			return err
		}
		return l.verify(ctx, t)
	})
}

func (s *soak) countElections(ctx context.Context, epochs func(context.Context) (int64, error), work func() error) error {
	var before, after int64
	err := inTurn(
		func() (err error) { before, err = epochs(ctx); return err },
		work,
		func() (err error) { after, err = epochs(ctx); return err },
	)
	if err == nil && after != before {
		log.Printf("epochs advanced by %d", after-before)
		s.elections.Add(after - before)
	}
	return err
}

func (c *cluster) quorumEpoch(ctx context.Context) (int64, error) {
	q, err := c.quorum(ctx)
	return int64(q.epoch), err
}

// leaderEpochs is their sum, which moves whenever one of them does, since they only grow.
func (t topic) leaderEpochs(ctx context.Context) (total int64, err error) {
	states, err := t.describe(ctx, t.Nodes[0])
	for _, p := range states {
		total += int64(p.LeaderEpoch)
	}
	return total, err
}

// idleCPU is the busiest node's percentage of a core.
func (s scale) idleCPU(ctx context.Context, c *cluster) ([]reading, error) {
	if err := populate(ctx, c, s.count(idlePartitions)/partitions); err != nil {
		return nil, err
	}
	span := s.duration(idleSpan)
	if _, err := c.settle(ctx, span/3); err != nil {
		return nil, err
	}
	share, err := c.idleShare(ctx, span)
	return []reading{share}, err
}

// populate gives every partition a record, since one that was never written may cost less.
func populate(ctx context.Context, c *cluster, topics int) error {
	oneEach := bulk{stream: newStream(100, 1), count: partitions, batchBytes: 16 * kib}
	for range topics {
		t, err := c.createTopic(ctx)
		if err != nil {
			return err
		}
		if err := oneEach.write(ctx, t); err != nil {
			return err
		}
		if err := oneEach.verify(ctx, t); err != nil {
			return err
		}
	}
	return nil
}
