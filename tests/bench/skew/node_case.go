// A case about nodes: most of the traffic goes to the partitions that one of them leads.

package main

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"carril/tests/bench/internal/rig"
)

const (
	nodeCount      = 3
	nodePartitions = 18
	nodeValueBytes = 1 << 10
	nodeRate       = 6 << 20 / nodeValueBytes // records a second

	nodeLeadIn   = 15 * time.Second
	nodeSpan     = time.Minute
	metadataPoll = 200 * time.Millisecond
)

// With one replica, or one on every node, each move shows as a change of leader.
type nodeCase struct {
	label
	replicas         int
	evenAfter, moves target
}

// A nodeRun credits each acknowledged byte to the node that Metadata last named as its leader.
type nodeRun struct {
	nodeCase
	topic   topic
	clock   clock
	leaders *owners
	// These belong to the client's promises, which run one at a time, until the writing ends.
	tally       tally
	acked       int
	longestWait time.Duration
}

func (c nodeCase) run(ctx context.Context, on *rig.Cluster) (outcome, error) {
	r := &nodeRun{nodeCase: c, topic: topic{on, c.Name, nodePartitions}, leaders: newOwners(), tally: tally{}}
	if err := r.topic.create(ctx, c.replicas); err != nil {
		return outcome{}, err
	}
	r.topic.logf("the shift comes in %s and the end %s later", nodeLeadIn, nodeSpan)
	if err := r.work(ctx); err != nil {
		return outcome{}, err
	}
	stored, err := r.topic.stored(ctx)
	if err != nil {
		return outcome{}, err
	}
	result := r.outcome(stored)
	result.Decisions = r.topic.decisions(ctx, r.clock, "")
	return result, nil
}

func (r *nodeRun) work(ctx context.Context) error {
	if err := r.noteLeaders(ctx); err != nil {
		return err
	}
	r.clock = shiftIn(nodeLeadIn)
	f := r.feed(r.leaders.begin(r.clock.now))
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.Go(func() error { return f.write(ctx, r.topic) })
	for r.clock.now() < nodeSpan && rig.Pause(ctx, metadataPoll) == nil {
		if err := r.noteLeaders(ctx); err != nil {
			r.topic.logf("%v", err)
		}
	}
	return tasks.Wait()
}

// noteLeaders always asks the same node, since two could disagree and so show a move twice.
func (r *nodeRun) noteLeaders(ctx context.Context) error {
	leaders, err := r.topic.leaders(ctx, r.topic.Nodes[0])
	for partition, leader := range leaders {
		r.leaders.handOver(partition, leader)
	}
	return err
}

func (r *nodeRun) feed(slots []int32) feed {
	hotSlots := r.leaders.heldBy(r.leaders.ownerOf(slots[0]))
	hotNode := constant(skewed(nodePartitions, nodeRate, hotNodeShare, 0, hotSlots))
	return feed{
		clock: r.clock, from: -nodeLeadIn, until: nodeSpan, slots: slots,
		traffic: afterLeadIn(nodePartitions, nodeRate, hotNode), compose: incompressible, acked: r.credit,
	}
}

func incompressible(partition int32, _ time.Duration) *kgo.Record {
	value := make([]byte, nodeValueBytes)
	rand.Read(value)
	return &kgo.Record{Partition: partition, Value: value}
}

func (r *nodeRun) credit(record *kgo.Record, due time.Duration) {
	now := r.clock.now()
	r.acked++
	r.tally.add(now, r.leaders.ownerOf(record.Partition), len(record.Value))
	// Earlier writes waited for connections and a producer id.
	if due >= 0 {
		r.longestWait = max(r.longestWait, now-due)
	}
}

func (r *nodeRun) outcome(stored int) outcome {
	moves, _ := r.leaders.account()
	end := secondEnding(nodeSpan - 1)
	curve := r.tally.curve(secondEnding(-nodeLeadIn), end)
	evenAt, lateMoves := evenFrom(curve), (*float64)(nil)
	if evenAt != nil {
		lateMoves = new(float64(movesAfter(moves, *evenAt)))
	}
	return outcome{label: r.label, Measure: imbalanceMeasure, Shifts: []float64{0}, Moves: moves, Curve: curve, Figures: []figure{
		noTarget.judge("first move, s after the shift", firstMove(moves)),
		r.evenAfter.judge("s until imbalance is at most 1.1", evenAt),
		r.moves.count("moves", len(moves)),
		atMost(0).judge("moves afterwards", lateMoves),
		atMost(evenEnough).judge("imbalance after 1 min", r.tally.imbalance(end-evenSeconds, end)),
		noTarget.judge("longest write wait, s", new(seconds(r.longestWait))),
		atMost(0).count("records lost or doubled", max(stored-r.acked, r.acked-stored)),
	}}
}
