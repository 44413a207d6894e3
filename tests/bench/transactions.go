// How long a small transaction takes, from its beginning to the answer to its commit.

package main

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"carril/tests/bench/internal/stats"
)

const (
	// A transaction has one record in each of this many partitions, so a marker follows every record.
	recordsPerTransaction = 3
	offsetsPerRecord      = 2
	// These open connections and find the coordinator, and are not counted.
	leadInTransactions = 2 * partitions / recordsPerTransaction
	// An epoch has 15 bits. Within these, it counts the transactions.
	mostTransactions = 30_000
)

// transactionTime gives p99 and the median in milliseconds. The transactions follow each other
// without a pause, so work that a broker leaves for after its answer is charged to the next one.
func transactionTime(count int) measurement {
	return onCalmMachine(func(ctx context.Context, t topic) ([]reading, error) {
		return timeTransactions(ctx, t, func(counted int) bool { return counted < count })
	})
}

func transactionsFor(span time.Duration) measurement {
	return onNewTopic(func(ctx context.Context, t topic) ([]reading, error) {
		until := time.Now().Add(span)
		return timeTransactions(ctx, t, func(counted int) bool { return counted < 1 || time.Now().Before(until) })
	})
}

func timeTransactions(ctx context.Context, t topic, more func(counted int) bool) ([]reading, error) {
	records := newStream(100, 1)
	times, err := commitWhile(ctx, t, records, func(done int) bool { return done < mostTransactions && more(done-leadInTransactions) })
	if err != nil {
		return nil, err
	}
	counted := times[leadInTransactions:]
	readings := []reading{{Value: stats.Percentile(counted, 0.99)}, {Value: stats.Median(counted)}}
	return readings, verifyCommitted(ctx, t, records, len(times)*recordsPerTransaction)
}

// commitWhile returns each transaction's milliseconds.
func commitWhile(ctx context.Context, t topic, records stream, more func(done int) bool) (times []float64, err error) {
	client, err := t.transactor(ctx)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	for more(len(times)) {
		began := time.Now()
		if err := commitOne(ctx, client, records, len(times)*recordsPerTransaction); err != nil {
			return nil, fmt.Errorf("transaction %d on %s: %w", len(times), t.name, err)
		}
		times = append(times, time.Since(began).Seconds()*1e3)
	}
	return times, checkVersion2(ctx, client, len(times))
}

func commitOne(ctx context.Context, client *kgo.Client, records stream, first int) error {
	var batch []*kgo.Record
	for i := range recordsPerTransaction {
		batch = append(batch, records.record(first+i))
	}
	return inTurn(
		client.BeginTransaction,
		func() error { return client.ProduceSync(ctx, batch...).FirstErr() },
		func() error { return client.EndTransaction(ctx, kgo.TryCommit) },
	)
}

// checkVersion2 is needed because franz-go falls back to the old protocol without a word.
func checkVersion2(ctx context.Context, client *kgo.Client, transactions int) error {
	_, epoch, err := client.ProducerID(ctx)
	if err == nil && int(epoch) < transactions {
		return fmt.Errorf("the epoch is %d after %d transactions, so they were not of version 2", epoch, transactions)
	}
	return err
}

func verifyCommitted(ctx context.Context, t topic, records stream, count int) error {
	written := &audit{stream: records, want: count}
	admit := func(r *kgo.Record) (int, error) {
		r.Offset /= offsetsPerRecord
		return written.admit(r)
	}
	if err := t.read(ctx, count, admit, func(int) {}, kgo.FetchIsolationLevel(kgo.ReadCommitted())); err != nil {
		return err
	}
	return t.expectStored(ctx, count*offsetsPerRecord)
}
