// The one client that drives both brokers: idempotent, acks=all, checking all it reads.

package main

import (
	"context"
	"fmt"
	"maps"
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

	// The default of 20 ms would be most of a transaction wherever a broker asks for a retry.
	concurrentBackoff = time.Millisecond

	longestFetchGap = 30 * time.Second
)

func (c *cluster) client(opts ...kgo.Opt) (*kgo.Client, error) {
	return c.anonymousClient(append(c.login(), opts...)...)
}

func (c *cluster) anonymousClient(opts ...kgo.Opt) (*kgo.Client, error) {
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
	client, err := c.anonymousClient()
	if err != nil {
		return err
	}
	defer client.Close()
	return use(kadm.NewClient(client))
}

// producer neither lingers nor compresses unless opts say so. It gives up when ctx ends.
func (t topic) producer(ctx context.Context, opts ...kgo.Opt) (*kgo.Client, error) {
	return t.bareProducer(ctx, append(opts, kgo.AllowIdempotentProduceCancellation())...)
}

// transactor has the topic's name as its transactional id.
func (t topic) transactor(ctx context.Context) (*kgo.Client, error) {
	return t.bareProducer(ctx, kgo.TransactionalID(t.name), kgo.ConcurrentTransactionsBackoff(concurrentBackoff))
}

func (t topic) bareProducer(ctx context.Context, opts ...kgo.Opt) (*kgo.Client, error) {
	return t.client(slices.Concat([]kgo.Opt{
		kgo.WithContext(ctx),
		kgo.DefaultProduceTopic(t.name),
		kgo.RequiredAcks(kgo.AllISRAcks()),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerLinger(0),
		kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.UnknownTopicRetries(-1),
		kgo.StopProducerOnDataLossDetected(),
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
	return t.read(ctx, count, (&audit{stream: s, want: count}).admit, arrived)
}

// An auditor is shown each record that is read. It returns the record's number or what is wrong.
type auditor func(*kgo.Record) (int, error)

// read goes on from the topic's start until count records have been admitted.
func (t topic) read(ctx context.Context, count int, admit auditor, arrived func(index int), opts ...kgo.Opt) error {
	seen := 0
	err := t.scan(ctx, func() bool { return seen < count }, func(r *kgo.Record) error {
		index, err := admit(r)
		if err == nil {
			seen++
			arrived(index)
		}
		return err
	}, opts...)
	if err != nil {
		return fmt.Errorf("after %d of %d records: %w", seen, count, err)
	}
	return nil
}

// readCommitted shows visit the committed records and the markers, up to the given ends.
func (t topic) readCommitted(ctx context.Context, ends kadm.ListedOffsets, visit func(*kgo.Record) error) error {
	unread := maps.Clone(ends[t.name])
	maps.DeleteFunc(unread, func(_ int32, end kadm.ListedOffset) bool { return end.Offset == 0 })
	return t.scan(ctx, func() bool { return len(unread) > 0 }, func(r *kgo.Record) error {
		if r.Offset+1 >= unread[r.Partition].Offset {
			delete(unread, r.Partition)
		}
		return visit(r)
	}, kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
}

func (t topic) scan(ctx context.Context, more func() bool, visit func(*kgo.Record) error, opts ...kgo.Opt) error {
	client, err := t.client(append(opts, kgo.ConsumeTopics(t.name), kgo.ConsumeStartOffset(kgo.NewOffset().AtStart()))...)
	if err != nil {
		return err
	}
	defer client.Close()
	for more() {
		if err := poll(ctx, client, visit); err != nil {
			return fmt.Errorf("reading %s: %w", t.name, err)
		}
	}
	return nil
}

func poll(ctx context.Context, client *kgo.Client, visit func(*kgo.Record) error) error {
	ctx, cancel := context.WithTimeout(ctx, longestFetchGap)
	defer cancel()
	fetches := client.PollFetches(ctx)
	for record := range fetches.RecordsAll() {
		if err := visit(record); err != nil {
			return err
		}
	}
	return fetches.Err()
}
