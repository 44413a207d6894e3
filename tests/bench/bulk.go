// Writing as fast as the client can.

package main

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	bulkLinger = 5 * time.Millisecond
	// What the batch format adds, at most, to a batch and to each of our records.
	batchOverhead  = 128
	recordOverhead = 11
)

// A bulk load fills one partition's batch after another, as a sticky partitioner does.
type bulk struct {
	stream
	count      int
	batchBytes int
	codec      kgo.CompressionCodec
}

func newBulk(bytes, valueSize, batchBytes int, codec kgo.CompressionCodec) bulk {
	return bulk{
		stream:     newStream(valueSize, (batchBytes-batchOverhead)/(valueSize+recordOverhead)),
		count:      max(1, bytes/valueSize),
		batchBytes: batchBytes,
		codec:      codec,
	}
}

func smallBatches(bytes int) bulk { return newBulk(bytes, kib, 16*kib, kgo.NoCompression()) }
func largeBatches(bytes int) bulk { return newBulk(bytes, kib, 1_000_000, kgo.NoCompression()) }
func tinyRecords(bytes int) bulk  { return newBulk(bytes, 100, 16*kib, kgo.Lz4Compression()) }

// withKeys gives each record a key of its own. A run still fills one batch.
func (b bulk) withKeys() bulk {
	b.stream = b.keyed()
	b.run = (b.batchBytes - batchOverhead) / (len(b.value(0)) + keySize + recordOverhead)
	return b
}

// gib is the volume of the values, before compression.
func (b bulk) gib() float64 { return float64(b.count) * float64(len(b.value(0))) / gib }

func (b bulk) write(ctx context.Context, t topic) error {
	client, err := t.producer(ctx, kgo.ProducerLinger(bulkLinger),
		kgo.ProducerBatchMaxBytes(int32(b.batchBytes)), kgo.ProducerBatchCompression(b.codec))
	if err != nil {
		return err
	}
	defer client.Close()
	acks := kgo.AbortingFirstErrPromise(client)
	for i := 0; i < b.count && ctx.Err() == nil; i++ {
		client.Produce(ctx, b.record(i), acks.Promise())
	}
	if err := client.Flush(ctx); err != nil {
		return err
	}
	if err := acks.Err(); err != nil {
		return fmt.Errorf("writing to %s: %w", t.name, err)
	}
	return ctx.Err()
}

func (b bulk) verify(ctx context.Context, t topic) error { return t.verify(ctx, b.stream, b.count) }
