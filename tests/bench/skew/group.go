// A consumer group, from its forming to the end of its traffic.

package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"carril/tests/bench/internal/rig"
)

const (
	groupSize       = 4
	groupPartitions = 12
	fairShare       = groupPartitions / groupSize
	groupRate       = 1000 // records a second

	groupLeadIn      = 30 * time.Second
	keysPerPartition = 1000
	entryFormat      = "%d %d %d "
)

// padding brings a value to about 100 bytes.
var padding = strings.Repeat(".", 82)

type group struct {
	groupCase
	// The producer writes to source and the group reads topic. Only a route makes them differ.
	source, topic topic
	consumers     []*consumer
	owners        *owners
	ledger        *ledger
	// The clock and the slots are set once the group has formed.
	clock clock
	slots []int32

	failedCommits atomic.Int64
	over          atomic.Bool
}

// form waits until every consumer has its share of the partitions.
func (g *group) form(ctx context.Context) error {
	for id := range groupSize {
		c, err := g.join(id)
		if err != nil {
			return err
		}
		g.consumers = append(g.consumers, c)
	}
	if err := rig.Await(ctx, "the group to form", g.checkEvenCounts); err != nil {
		return err
	}
	g.clock = shiftIn(groupLeadIn)
	g.slots = g.owners.begin(g.clock.now)
	return g.checkProtocol(ctx)
}

func (g *group) checkEvenCounts() error {
	for id := range groupSize {
		if held := g.owners.heldBy(id); held != fairShare {
			return fmt.Errorf("consumer %d holds %d partitions", id, held)
		}
	}
	return nil
}

// checkProtocol is needed because franz-go falls back to the classic protocol without a word.
func (g *group) checkProtocol(ctx context.Context) error {
	if g.protocol == nil {
		return nil
	}
	return g.topic.withAdmin(func(admin *kadm.Client) error {
		described, err := admin.DescribeConsumerGroups(ctx, g.topic.name)
		if err := errors.Join(err, described.Error()); err != nil {
			return fmt.Errorf("the group does not use the consumer protocol: %w", err)
		}
		return nil
	})
}

// work lets the consumers run for as long as there is traffic.
func (g *group) work(ctx context.Context) error {
	tasks, ctx := errgroup.WithContext(ctx)
	consuming, stop := context.WithCancel(ctx)
	for _, c := range g.consumers {
		tasks.Go(func() error { return c.consume(consuming) })
	}
	tasks.Go(func() error {
		defer stop()
		err := g.feed().write(ctx, g.source)
		if g.isRouted() {
			g.drain(ctx)
		}
		return err
	})
	return tasks.Wait()
}

func (g *group) feed() feed {
	return feed{
		clock: g.clock, from: -groupLeadIn, until: g.end(), slots: g.slots,
		traffic: afterLeadIn(groupPartitions, groupRate, g.traffic), compose: g.compose,
	}
}

func (g *group) compose(partition int32, due time.Duration) *kgo.Record {
	e := g.ledger.issue(partition, due)
	key := fmt.Sprintf("user-%d-%d", partition, e.number%keysPerPartition)
	if g.hotKey != "" && partition == g.slots[0] && due >= 0 {
		key = g.hotKey
	}
	value := append(fmt.Appendf(nil, entryFormat, e.partition, e.number, int64(due)), padding...)
	return &kgo.Record{Partition: partition, Key: []byte(key), Value: value}
}

func decodeEntry(r *kgo.Record) (entry, error) {
	var e entry
	if _, err := fmt.Sscanf(string(r.Value), entryFormat, &e.partition, &e.number, &e.due); err != nil {
		return e, fmt.Errorf("partition %d holds at offset %d a record that was not written there", r.Partition, r.Offset)
	}
	return e, nil
}

func (g *group) disband() {
	g.over.Store(true)
	for _, c := range g.consumers {
		c.client.CloseAllowingRebalance()
	}
}
