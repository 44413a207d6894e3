// Writing and reading over bare connections, where a client each would outweigh the broker.

package main

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"carril/tests/bench/internal/rig"
)

// Where a batch's header has these fields. Its length and checksum cover what follows them.
const (
	lengthAt          = 8
	checksumAt        = 17
	lastOffsetDeltaAt = 23
)

const noProducer = -1

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// produceOne writes a record. It is a producer's first, unless that is noProducer.
func produceOne(conn *rig.Conn, topic string, partition int32, producer int64, value []byte) error {
	response, err := rig.Call[*kmsg.ProduceResponse](conn, &kmsg.ProduceRequest{
		Version: 9, Acks: -1, TimeoutMillis: int32(rig.LongestWait.Milliseconds()),
		Topics: []kmsg.ProduceRequestTopic{{Topic: topic, Partitions: []kmsg.ProduceRequestTopicPartition{
			{Partition: partition, Records: batchOfOne(producer, value)},
		}}},
	})
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode)
}

func batchOfOne(producer int64, value []byte) []byte {
	record := kmsg.Record{Value: value}
	record.Length = int32(len(record.AppendTo(nil)) - 1) // A length of 0 takes one byte.
	now := time.Now().UnixMilli()
	header := kmsg.RecordBatch{Magic: 2, FirstTimestamp: now, MaxTimestamp: now, ProducerID: producer, NumRecords: 1, Records: record.AppendTo(nil)}
	if producer == noProducer {
		header.ProducerEpoch, header.FirstSequence = -1, -1
	}
	batch := header.AppendTo(nil)
	binary.BigEndian.PutUint32(batch[lengthAt:], uint32(len(batch[lengthAt+4:])))
	binary.BigEndian.PutUint32(batch[checksumAt:], crc32.Checksum(batch[checksumAt+4:], castagnoli))
	return batch
}

// fetchRequest asks for that many bytes of each partition, from its offset on. It does not wait.
func fetchRequest(topic string, bytes int32, offsets map[int32]int64) *kmsg.FetchRequest {
	request := kmsg.NewPtrFetchRequest()
	request.Version = 11
	request.Topics = []kmsg.FetchRequestTopic{{Topic: topic}}
	for partition, offset := range offsets {
		wanted := kmsg.NewFetchRequestTopicPartition()
		wanted.Partition, wanted.FetchOffset, wanted.PartitionMaxBytes = partition, offset, bytes
		request.Topics[0].Partitions = append(request.Topics[0].Partitions, wanted)
	}
	return request
}

// advance moves the offsets past the whole batches of a reply, and counts their records.
func advance(offsets map[int32]int64, response *kmsg.FetchResponse) (records int, err error) {
	for _, t := range response.Topics {
		for _, p := range t.Partitions {
			end, err := endOf(p.RecordBatches, offsets[p.Partition])
			if err == nil {
				err = kerr.ErrorForCode(p.ErrorCode)
			}
			if err != nil {
				return 0, fmt.Errorf("reading %s-%d: %w", t.Topic, p.Partition, err)
			}
			records += int(end - offsets[p.Partition])
			offsets[p.Partition] = end
		}
	}
	return records, kerr.ErrorForCode(response.ErrorCode)
}

// endOf reads only the headers of batches, which must follow each other from the offset on.
func endOf(batches []byte, offset int64) (int64, error) {
	for len(batches) >= lengthAt+4 {
		size := lengthAt + 4 + int(binary.BigEndian.Uint32(batches[lengthAt:]))
		if size > len(batches) {
			break
		}
		if base := int64(binary.BigEndian.Uint64(batches)); base != offset {
			return 0, fmt.Errorf("a batch begins at %d where %d was due", base, offset)
		}
		offset += int64(binary.BigEndian.Uint32(batches[lastOffsetDeltaAt:])) + 1
		batches = batches[size:]
	}
	return offset, nil
}

// shareOut does jobs 0 to count-1 on that many workers, until one fails.
func shareOut(count, workers int, do func(worker, job int) error) error {
	var taken atomic.Int64
	var all errgroup.Group
	for worker := range workers {
		all.Go(func() error {
			for job := int(taken.Add(1)); job <= count; job = int(taken.Add(1)) {
				if err := do(worker, job-1); err != nil {
					taken.Store(int64(count))
					return fmt.Errorf("number %d of %d: %w", job, count, err)
				}
			}
			return nil
		})
	}
	return all.Wait()
}
