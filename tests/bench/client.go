// The one client that drives both brokers: idempotent, acks=all, checking all it reads.

package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"carril/tests/bench/internal/rig"
)

const (
	// Short enough that a wait is the broker's doing, not the client's.
	retryBackoff   = 20 * time.Millisecond
	metadataMinAge = 20 * time.Millisecond
	requestRetries = int(rig.LongestWait / retryBackoff)

	longestFetchGap = 30 * time.Second
)

func (c *cluster) client(opts ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(slices.Concat([]kgo.Opt{
		kgo.SeedBrokers(c.Seeds()...),
		kgo.RetryBackoffFn(func(int) time.Duration { return retryBackoff }),
		kgo.RequestRetries(requestRetries),
		kgo.MetadataMinAge(metadataMinAge),
		// Only Kafka would be asked to serve these.
		kgo.DisableClientMetrics(),
	}, opts)...)
}

func (c *cluster) withAdmin(use func(*kadm.Client) error) error {
	client, err := c.client()
	if err != nil {
		return err
	}
	defer client.Close()
	return use(kadm.NewClient(client))
}

// producer neither lingers nor compresses unless opts say so. It gives up when ctx ends.
func (t topic) producer(ctx context.Context, opts ...kgo.Opt) (*kgo.Client, error) {
	return t.client(slices.Concat([]kgo.Opt{
		kgo.WithContext(ctx),
		kgo.DefaultProduceTopic(t.name),
		kgo.RequiredAcks(kgo.AllISRAcks()),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerLinger(0),
		kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.UnknownTopicRetries(-1),
		kgo.StopProducerOnDataLossDetected(),
		kgo.AllowIdempotentProduceCancellation(),
	}, opts)...)
}

// verify fails unless the topic holds the first count records of the stream and nothing else.
func (t topic) verify(ctx context.Context, s stream, count int) error {
	if err := t.consume(ctx, s, count, func(int) {}); err != nil {
		return err
	}
	return t.expectStored(ctx, count)
}

// consume reads the first count records of the stream, and tells arrived the number of each.
func (t topic) consume(ctx context.Context, s stream, count int, arrived func(index int)) error {
	client, err := t.client(kgo.ConsumeTopics(t.name), kgo.ConsumeStartOffset(kgo.NewOffset().AtStart()))
	if err != nil {
		return err
	}
	defer client.Close()
	for read := (&audit{stream: s, want: count}); read.seen < count; {
		if err := poll(ctx, client, read, arrived); err != nil {
			return fmt.Errorf("reading %s, after %d of %d records: %w", t.name, read.seen, count, err)
		}
	}
	return nil
}

func poll(ctx context.Context, client *kgo.Client, read *audit, arrived func(index int)) error {
	ctx, cancel := context.WithTimeout(ctx, longestFetchGap)
	defer cancel()
	fetches := client.PollFetches(ctx)
	for record := range fetches.RecordsAll() {
		index, err := read.admit(record)
		if err != nil {
			return err
		}
		arrived(index)
	}
	return fetches.Err()
}
