// What it costs to compact a topic in which each key is written about four times.

package main

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	writesPerKey = 4
	sealPrefix   = "seal-"
)

// updates have their keys in random order, so a cleaner must rewrite nearly every batch.
type updates struct{ bulk }

func newUpdates(volume int) updates {
	b := smallBatches(volume).withKeys()
	keys := uint64(max(1, b.count/writesPerKey/partitions))
	b.keyOf = func(index int) int {
		return int(rand.NewPCG(uint64(index), 1).Uint64()%keys)*partitions + b.partition(index)
	}
	return updates{b}
}

// survivors has the number of the last record of each key.
func (u updates) survivors() map[int]int {
	last := map[int]int{}
	for index := range u.count {
		last[u.keyOf(index)] = index
	}
	return last
}

// compactionCost is CPU seconds per GiB. The topic turns compacted only once it is written and at
// rest, so that the cleaner's work is all there is to measure.
func (s scale) compactionCost(u updates) measurement {
	return onNewTopic(func(ctx context.Context, t topic) ([]reading, error) {
		var seals int
		var cost reading
		left, aftermath := &remains{updates: u, last: u.survivors()}, s.duration(t.Broker.Aftermath())
		err := inTurn(
			func() error { return u.write(ctx, t) },
			func() (err error) { seals, err = seal(ctx, t); return err },
			func() error { _, err := t.settle(ctx, aftermath); return err },
			func() (err error) {
				cost, err = t.cost(ctx, aftermath, func() error { return compact(ctx, t, left.mostBytes(seals)) })
				return err
			},
			func() error { return t.read(ctx, len(left.last)+seals, left.admit, func(int) {}) },
			func() error { return t.expectStored(ctx, u.count+seals) },
		)
		return []reading{cost.per(u.gib())}, err
	})
}

// seal closes the segment that each partition is writing, which no cleaner would touch. It returns
// the number of records that this took.
func seal(ctx context.Context, t topic) (written int, err error) {
	client, err := t.producer(ctx)
	if err != nil {
		return 0, err
	}
	defer client.Close()
	if err := t.configure(ctx, "segment.ms", "1"); err != nil {
		return 0, err
	}
	// The setting may reach the partitions one by one, so a whole lap must have rolled.
	err = watch(ctx, "new segments of "+t.name, func() (bool, error) {
		before, _ := t.segments()
		var lap []*kgo.Record
		for partition := range int32(partitions) {
			lap = append(lap, &kgo.Record{Partition: partition, Key: fmt.Append(nil, sealPrefix, written), Value: []byte{}})
			written++
		}
		err := client.ProduceSync(ctx, lap...).FirstErr()
		after, _ := t.segments()
		return after-before == partitions, err
	})
	return written, err
}

// compact watches the files, because asking a broker would cost it CPU.
func compact(ctx context.Context, t topic, mostBytes int64) error {
	if err := t.configure(ctx, "cleanup.policy", "compact"); err != nil {
		return err
	}
	return watch(ctx, "the compaction of "+t.name, func() (bool, error) {
		_, size := t.segments()
		return size <= mostBytes, nil
	})
}

// remains checks that what is read is the last record of each key, at its offset, and no other.
type remains struct {
	updates
	last map[int]int
	next [partitions]int64
}

// mostBytes is the size of the survivors if all batches keep their headers. One partition that is
// not yet compacted brings the topic above it.
func (m *remains) mostBytes(seals int) int64 {
	batches := m.count/m.run + partitions + seals
	return int64(len(m.last)*(kib+keySize+recordOverhead) + batches*batchOverhead)
}

func (m *remains) admit(r *kgo.Record) (int, error) {
	index := m.indexAt(r.Partition, r.Offset)
	survives := index < m.count && m.last[m.keyOf(index)] == index && m.matches(index, r)
	if r.Offset < m.next[r.Partition] || !survives && !bytes.HasPrefix(r.Key, []byte(sealPrefix)) {
		return 0, fmt.Errorf("partition %d holds at offset %d a record that is not the last of its key", r.Partition, r.Offset)
	}
	m.next[r.Partition] = r.Offset + 1
	return index, nil
}
