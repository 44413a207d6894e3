// The records of a round, laid out so that a reader can tell what each offset must hold.

package main

import (
	"bytes"
	"fmt"
	"math/rand/v2"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	kib = 1 << 10
	mib = 1 << 20
	gib = 1 << 30

	partitions = 12
	// More than a batch holds, so that compression finds no repeats; prime, so that runs drift.
	distinctValues = 4099
	keySize        = 16
)

// A stream is an endless numbered sequence of records, dealt to the partitions in runs.
type stream struct {
	values [][]byte
	run    int
	// keyOf gives the number in a record's key. Records have no key if it is nil.
	keyOf func(index int) int
}

func newStream(valueSize, run int) stream {
	random := rand.New(rand.NewPCG(1, 2))
	values := make([][]byte, distinctValues)
	for i := range values {
		values[i] = jsonLike(random, valueSize)
	}
	return stream{values: values, run: run}
}

// uniform has one value only, for writers that race each other.
func (s stream) uniform() stream { return stream{values: s.values[:1], run: s.run} }

// keyed gives each record a key of its own.
func (s stream) keyed() stream {
	s.keyOf = func(index int) int { return index }
	return s
}

func (s stream) value(index int) []byte { return s.values[index%len(s.values)] }

func (s stream) partition(index int) int { return index / s.run % partitions }

func (s stream) key(index int) []byte {
	if s.keyOf == nil {
		return nil
	}
	return fmt.Appendf(nil, "%0*d", keySize, s.keyOf(index))
}

func (s stream) record(index int) *kgo.Record {
	return &kgo.Record{Partition: int32(s.partition(index)), Key: s.key(index), Value: s.value(index)}
}

// matches tells whether a record has the key and value of the one with that number.
func (s stream) matches(index int, r *kgo.Record) bool {
	return bytes.Equal(r.Key, s.key(index)) && bytes.Equal(r.Value, s.value(index))
}

// indexAt is the number of the record that belongs at an offset.
func (s stream) indexAt(partition int32, offset int64) int {
	lap, within := int(offset)/s.run, int(offset)%s.run
	return (lap*partitions+int(partition))*s.run + within
}

func jsonLike(random *rand.Rand, size int) []byte {
	actions := []string{"view", "click", "search", "add_to_cart", "checkout", "refund"}
	var text []byte
	for len(text) < size {
		text = fmt.Appendf(text, `{"user":"u%06d","action":%q,"item":%d,"price":%.2f,"session":"%08x"},`,
			random.IntN(1e6), actions[random.IntN(len(actions))], random.IntN(1e4), random.Float64()*500, random.Uint32())
	}
	return text[:size]
}

// An audit checks that what is read is the first `want` records of a stream, each once, in order.
type audit struct {
	stream
	want int
	next [partitions]int64
}

// admit returns the record's number in the stream.
func (a *audit) admit(r *kgo.Record) (int, error) {
	if due := a.next[r.Partition]; r.Offset != due {
		return 0, fmt.Errorf("partition %d gave offset %d where %d was due", r.Partition, r.Offset, due)
	}
	index := a.indexAt(r.Partition, r.Offset)
	if index >= a.want || !bytes.Equal(r.Value, a.value(index)) {
		return 0, fmt.Errorf("partition %d holds at offset %d a record that was not written there", r.Partition, r.Offset)
	}
	a.next[r.Partition]++
	return index, nil
}
