// Heavy work that goes on beside live traffic: reading cold data, compacting, and moving replicas.

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sys/unix"

	"carril/tests/bench/internal/rig"
)

const noThrottle = -1

// topicWith makes a topic that holds a load, and leaves none of it to be synced later.
func (c *cluster) topicWith(ctx context.Context, b bulk) (topic, error) {
	t, err := c.createTopic(ctx)
	if err != nil {
		return t, err
	}
	return t, t.fill(ctx, b)
}

func (t topic) fill(ctx context.Context, b bulk) error {
	return inTurn(
		func() error { return b.write(ctx, t) },
		func() error { return t.eachSegment((*os.File).Sync) },
		// Until its own checkpoint, a node takes the records to be in memory.
		func() error { return rig.Pause(ctx, t.Broker.Aftermath()) },
	)
}

func (t topic) eachSegment(do func(*os.File) error) error {
	for _, n := range t.Nodes {
		for _, path := range t.segmentPaths(n) {
			file, err := os.Open(path)
			if err != nil {
				return err
			}
			if err := errors.Join(do(file), file.Close()); err != nil {
				return err
			}
		}
	}
	return nil
}

// coldReader reads records that the page cache no longer has, at so many bytes a second.
func coldReader(rate int) neighbour {
	return func(ctx context.Context, c *cluster, bytes int) (disturbance, error) {
		return readCold(ctx, c, bytes, rate)
	}
}

func readCold(ctx context.Context, c *cluster, bytes, rate int) (disturbance, error) {
	stored := largeBatches(bytes)
	t, err := c.topicWith(ctx, stored)
	if err == nil {
		err = t.eachSegment(func(file *os.File) error { return unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED) })
	}
	fromDevice := func() (float64, error) { return procFigure(c.Nodes[0].Process.Pid, "io", "read_bytes") }
	return disturbance{topic: t, run: func(<-chan struct{}) error {
		var before, after float64
		err := inTurn(
			func() (err error) { before, err = fromDevice(); return err },
			func() error { return skim(ctx, t, stored.count, rate/kib) },
			func() (err error) { after, err = fromDevice(); return err },
		)
		if err == nil && after-before < 0.9*float64(bytes) {
			return fmt.Errorf("only %.0f of %d bytes came from the device; is TMPDIR on a disk?", after-before, bytes)
		}
		return err
	}}, err
}

// skim looks only at the batches' headers, so that its own work does not delay the live clients.
// It asks for no more than perSecond records, if that is positive.
func skim(ctx context.Context, t topic, count, perSecond int) error {
	conn, err := t.Nodes[0].Dial(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	offsets := map[int32]int64{}
	for partition := range int32(partitions) {
		offsets[partition] = 0
	}
	for read, began := 0, time.Now(); read < count; {
		if perSecond > 0 {
			time.Sleep(time.Until(began.Add(time.Duration(read) * time.Second / time.Duration(perSecond))))
		}
		response, err := rig.Call[*kmsg.FetchResponse](conn, fetchRequest(t.name, mib, offsets))
		if err != nil {
			return err
		}
		records, err := advance(offsets, response)
		if err != nil {
			return err
		}
		read += records
	}
	return nil
}

// compaction begins when a written topic is switched to it.
func compaction(ctx context.Context, c *cluster, bytes int) (disturbance, error) {
	u := newUpdates(bytes)
	t, err := c.topicWith(ctx, u.bulk)
	if err != nil {
		return disturbance{}, err
	}
	seals, err := seal(ctx, t)
	mostBytes := (&remains{updates: u, last: u.survivors()}).mostBytes(seals)
	return disturbance{topic: t, run: func(<-chan struct{}) error { return compact(ctx, t, mostBytes) }}, err
}

// replicaMove has the first so many nodes send their partitions' only replicas to the next node.
// The throttle is in bytes a second for each sender.
func replicaMove(senders, throttle int) neighbour {
	return func(ctx context.Context, c *cluster, bytes int) (disturbance, error) {
		var t topic
		stored := largeBatches(bytes)
		err := c.withAdmin(func(admin *kadm.Client) (err error) {
			return inTurn(
				func() (err error) { t, err = c.createUnreplicated(ctx, admin, partitions); return err },
				func() error { return t.configure(ctx, "carril.balance.pinned", "true") },
				func() error { return t.fill(ctx, stored) },
				func() error { return t.configure(ctx, "leader.replication.throttled.replicas", "*") },
				func() error { return setThrottle(ctx, admin, throttle) },
			)
		})
		return disturbance{topic: t, run: func(<-chan struct{}) error {
			return c.withAdmin(func(admin *kadm.Client) error { return moveOn(ctx, admin, t, senders, stored.count) })
		}}, err
	}
}

func setThrottle(ctx context.Context, admin *kadm.Client, rate int) error {
	setting := kadm.AlterConfig{Name: "leader.replication.throttled.rate", Value: kadm.StringPtr(strconv.Itoa(rate))}
	answers, err := admin.AlterBrokerConfigs(ctx, []kadm.AlterConfig{setting})
	if err != nil {
		return err
	}
	return answers[0].Err
}

func moveOn(ctx context.Context, admin *kadm.Client, t topic, senders, records int) error {
	states, err := t.describe(ctx, t.Nodes[0])
	if err != nil {
		return err
	}
	var plan kadm.AlterPartitionAssignmentsReq
	for _, p := range states {
		if int(p.Leader) <= senders {
			plan.Assign(t.name, p.Partition, []int32{p.Leader%int32(len(t.Nodes)) + 1})
		}
	}
	answers, err := admin.AlterPartitionAssignments(ctx, plan)
	if err := errors.Join(err, answers.Error()); err != nil {
		return err
	}
	err = watch(ctx, "the move of "+t.name, func() (bool, error) {
		states, err := t.describe(ctx, t.Nodes[0])
		return !slices.ContainsFunc(states, func(p kmsg.MetadataResponseTopicPartition) bool {
			goal, moves := plan[t.name][p.Partition]
			return moves && !slices.Equal(p.Replicas, goal)
		}), err
	})
	if err != nil {
		return err
	}
	return t.expectStored(ctx, records)
}
