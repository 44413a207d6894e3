// More partitions on one node than it has descriptors.

package main

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	widestTopic = 100
	restSpan    = 10 * time.Second
)

// manyPartitions gives the CPU seconds to create partitions and write and sync a record in each, the
// memory and share of a core at rest, and the seconds from a restart until every record has been
// read. The kill -9 closely follows a second record in each, so every log has a tail to check.
func (s scale) manyPartitions(ctx context.Context, c *cluster, count int) ([]reading, error) {
	var cost, idle, recovery reading
	var memory []reading
	w := &wide{cluster: c, widths: map[string]int{}, records: newStream(100, 1)}
	fill := func() error {
		return inTurn(
			func() error {
				return c.withAdmin(func(admin *kadm.Client) error { return w.create(ctx, admin, count) })
			},
			func() error { return w.writeLap(ctx) },
			func() error { return c.awaitSynced(ctx) },
		)
	}
	err := inTurn(
		func() (err error) { cost, err = c.cost(ctx, 0, fill); return err },
		func() (err error) { idle, err = c.idleShare(ctx, s.duration(restSpan)); return err },
		func() error { return w.writeLap(ctx) },
		func() (err error) { memory, err = memoryPerNode(ctx, c); return err },
		func() (err error) {
			recovery, err = c.crashUntil(ctx, func() error { return w.readAll(ctx, count) })
			return err
		},
	)
	if err != nil {
		return nil, err
	}
	return []reading{cost, memory[0], idle, recovery}, nil
}

// awaitSynced waits until the first node has written nothing for longer than it puts off a sync.
func (c *cluster) awaitSynced(ctx context.Context) error {
	var written float64
	changed := time.Now()
	return watch(ctx, "the node to stop writing", func() (bool, error) {
		now, err := procFigure(c.Nodes[0].Process.Pid, "io", "write_bytes")
		if now != written {
			written, changed = now, time.Now()
		}
		return time.Since(changed) > c.Broker.Aftermath(), err
	})
}

// crashUntil kills and restarts the nodes, and gives the seconds from their start to the end of use.
func (c *cluster) crashUntil(ctx context.Context, use func() error) (reading, error) {
	c.Kill()
	err := inTurn(func() error { return c.restart(c.Nodes...) }, func() error { return c.AwaitReady(ctx) }, use)
	return reading{Value: time.Since(c.Nodes[0].Process.Started).Seconds()}, err
}

// A wide set of topics has a record in every partition for each lap.
type wide struct {
	*cluster
	widths  map[string]int
	records stream
	laps    int64
}

func (w *wide) create(ctx context.Context, admin *kadm.Client, count int) error {
	for left := count; left > 0; left -= widestTopic {
		t, err := w.createUnreplicated(ctx, admin, min(left, widestTopic))
		if err != nil {
			return err
		}
		w.widths[t.name] = min(left, widestTopic)
	}
	return nil
}

func (w *wide) value(partition int32, lap int64) []byte {
	return w.records.value(int(lap)*widestTopic + int(partition))
}

func (w *wide) writeLap(ctx context.Context) error {
	client, err := topic{cluster: w.cluster}.producer(ctx)
	if err != nil {
		return err
	}
	defer client.Close()
	var lap []*kgo.Record
	for name, width := range w.widths {
		for partition := range int32(width) {
			lap = append(lap, &kgo.Record{Topic: name, Partition: partition, Value: w.value(partition, w.laps)})
		}
	}
	w.laps++
	return client.ProduceSync(ctx, lap...).FirstErr()
}

func (w *wide) readAll(ctx context.Context, count int) error {
	next := map[string][]int64{}
	var names []string
	for name, width := range w.widths {
		names, next[name] = append(names, name), make([]int64, width)
	}
	client, err := w.client(kgo.ConsumeTopics(names...), kgo.ConsumeStartOffset(kgo.NewOffset().AtStart()))
	if err != nil {
		return err
	}
	defer client.Close()
	for unread := count * int(w.laps); unread > 0 && err == nil; {
		err = poll(ctx, client, func(r *kgo.Record) error {
			due := &next[r.Topic][r.Partition]
			if r.Offset != *due || r.Offset >= w.laps || !bytes.Equal(r.Value, w.value(r.Partition, r.Offset)) {
				return fmt.Errorf("%s-%d gave a wrong record at offset %d", r.Topic, r.Partition, r.Offset)
			}
			*due++
			unread--
			return nil
		})
	}
	return err
}
