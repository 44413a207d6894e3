package main

import (
	"encoding/binary"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func batchAt(offset uint64) []byte {
	batch := batchOfOne(noProducer, []byte("value"))
	binary.BigEndian.PutUint64(batch, offset)
	return batch
}

func TestTheClientReadsABatchOfOne(t *testing.T) {
	fetched, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{},
		&kmsg.FetchResponseTopicPartition{RecordBatches: batchAt(0)}, kgo.DefaultDecompressor(), nil)
	expect(t, fetched.Err, nil)
	expect(t, string(fetched.Records[0].Value), "value")
}

func TestSkimmingStopsBeforeACutBatchAndRefusesAGap(t *testing.T) {
	end, err := endOf(slices.Concat(batchAt(7), batchAt(8), batchAt(9)[:40]), 7)
	expect(t, end, 9)
	expect(t, err, nil)
	_, err = endOf(slices.Concat(batchAt(7), batchAt(9)), 7)
	expect(t, err != nil, true)
}
