// A consumer of fixed capacity that behaves as a correct application does.

package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"carril/tests/bench/internal/rig"
)

const (
	consumerCapacity = 400 // records a second
	pollLimit        = 500
	// One sleep stands for the work on this many records.
	recordsPerSleep = 10
)

// A consumer finishes a poll before it lets a partition go, and commits only what it has handled.
type consumer struct {
	*group
	id     int
	client *kgo.Client
	// free is when the work so far ends by the schedule. Oversleeping does not move it, so a busy
	// machine takes nothing from the consumer's capacity.
	free time.Time
}

func (g *group) join(id int) (c *consumer, err error) {
	c = &consumer{group: g, id: id}
	c.client, err = g.topic.client(slices.Concat([]kgo.Opt{
		kgo.ClientID(fmt.Sprint("consumer-", id)),
		kgo.ConsumerGroup(g.topic.name),
		kgo.ConsumeTopics(g.topic.name),
		kgo.BlockRebalanceOnPoll(),
		kgo.AutoCommitMarks(),
		kgo.AutoCommitCallback(c.committed),
		kgo.OnPartitionsAssigned(c.assigned),
		kgo.OnPartitionsRevoked(c.revoked),
		kgo.OnPartitionsLost(c.lost),
	}, g.protocol)...)
	return c, err
}

func (c *consumer) consume(ctx context.Context) error {
	for c.free = time.Now(); ctx.Err() == nil; c.client.AllowRebalance() {
		for records := range slices.Chunk(c.poll(ctx), recordsPerSleep) {
			if err := c.handle(ctx, records); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *consumer) poll(ctx context.Context) []*kgo.Record {
	asked := time.Now()
	fetches := c.client.PollRecords(ctx, pollLimit)
	// Time spent waiting cannot be saved up for later.
	c.free = c.free.Add(time.Since(asked))
	if err := fetches.Err(); err != nil && ctx.Err() == nil {
		c.topic.logf("consumer %d: %v", c.id, err)
	}
	return fetches.Records()
}

func (c *consumer) handle(ctx context.Context, records []*kgo.Record) error {
	c.free = c.free.Add(time.Duration(len(records)) * c.workPerRecord())
	if rig.Pause(ctx, time.Until(c.free)) != nil || ctx.Err() != nil {
		return nil // The case is over, and these records stay in the backlog.
	}
	for _, r := range records {
		e, err := decodeEntry(r)
		if err != nil {
			return err
		}
		c.ledger.handle(e, c.clock.now())
	}
	c.client.MarkCommitRecords(records...)
	return nil
}

func (c *consumer) workPerRecord() time.Duration {
	work := time.Second / consumerCapacity
	if c.id == 0 && c.clock.now() >= 0 {
		return work * time.Duration(cmp.Or(c.slowdown, 1))
	}
	return work
}

func (c *consumer) assigned(_ context.Context, _ *kgo.Client, gained map[string][]int32) {
	for _, partition := range gained[c.topic.name] {
		c.owners.claim(partition, c.id)
	}
}

func (c *consumer) revoked(ctx context.Context, client *kgo.Client, gone map[string][]int32) {
	c.noteCommit(client.CommitMarkedOffsets(ctx))
	c.lost(ctx, client, gone)
}

func (c *consumer) lost(_ context.Context, _ *kgo.Client, gone map[string][]int32) {
	for _, partition := range gone[c.topic.name] {
		c.owners.release(partition, c.id)
	}
}

func (c *consumer) committed(_ *kgo.Client, _ *kmsg.OffsetCommitRequest, reply *kmsg.OffsetCommitResponse, err error) {
	if err == nil {
		for _, t := range reply.Topics {
			for _, p := range t.Partitions {
				err = cmp.Or(err, kerr.ErrorForCode(p.ErrorCode))
			}
		}
	}
	c.noteCommit(err)
}

func (c *consumer) noteCommit(err error) {
	if err != nil && !c.over.Load() {
		c.failedCommits.Add(1)
		c.topic.logf("a commit of consumer %d failed: %v", c.id, err)
	}
}
