// One group with many members, each a client of its own.

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// The topic is as wide for any number of members, since each of them reads all its metadata.
const groupPartitions = 1000

// largeGroup gives the CPU seconds, the memory and the time from the first member's start until the
// partitions are shared out evenly. All members start at once.
func largeGroup(protocol ...kgo.Opt) sized {
	return func(ctx context.Context, c *cluster, count int) ([]reading, error) {
		r := &roster{held: make([]int, count)}
		err := c.withAdmin(func(admin *kadm.Client) (err error) {
			r.topic, err = c.createUnreplicated(ctx, admin, groupPartitions)
			return errors.Join(err, admin.FindGroupCoordinators(ctx, r.name).Error())
		})
		if err == nil {
			err = c.awaitIdle(ctx)
		}
		if err != nil {
			return nil, err
		}
		defer r.disband()
		readings, err := c.expense(ctx, func() error {
			if err := r.gather(protocol); err != nil {
				return err
			}
			return watch(ctx, "the group to settle", r.isSettled)
		})
		return append(readings, reading{Value: readings[0].Wall}), err
	}
}

// A roster follows who owns what, as the members see it.
type roster struct {
	topic
	members []*kgo.Client

	mu      sync.Mutex
	owned   [groupPartitions]bool
	held    []int // by each member
	failure error
}

func (r *roster) gather(protocol []kgo.Opt) error {
	for member := range r.held {
		client, err := r.client(append([]kgo.Opt{
			kgo.ConsumerGroup(r.name), kgo.ConsumeTopics(r.name),
			// The default: what suits one client would be a storm from hundreds.
			kgo.MetadataMinAge(5 * time.Second),
			kgo.OnPartitionsAssigned(r.note(member, 1)),
			kgo.OnPartitionsRevoked(r.note(member, -1)),
			kgo.OnPartitionsLost(r.note(member, -1)),
		}, protocol...)...)
		if err != nil {
			return err
		}
		r.members = append(r.members, client)
	}
	return nil
}

func (r *roster) note(member, change int) func(context.Context, *kgo.Client, map[string][]int32) {
	return func(_ context.Context, _ *kgo.Client, moved map[string][]int32) {
		r.mu.Lock()
		defer r.mu.Unlock()
		for _, partition := range moved[r.name] {
			if change > 0 && r.owned[partition] {
				r.failure = fmt.Errorf("partition %d has two owners", partition)
			}
			r.owned[partition] = change > 0
			r.held[member] += change
		}
	}
}

func (r *roster) isSettled() (bool, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return !slices.Contains(r.owned[:], false) && slices.Max(r.held)-slices.Min(r.held) <= 1, r.failure
}

func (r *roster) disband() {
	var leaving sync.WaitGroup
	for _, member := range r.members {
		leaving.Go(member.Close)
	}
	leaving.Wait()
}
