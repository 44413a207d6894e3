// A writer that keeps its pace through a fault, and notes the longest wait for an acknowledgement.

package main

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"carril/tests/bench/internal/rig"
)

const (
	writesPerSecond = 200
	// The client gives up a Produce after the sum of these, 5 s, and any other request after the
	// second, so that asking a frozen node for metadata does not double the wait.
	produceTimeout = 4500 * time.Millisecond
	replyTimeout   = 500 * time.Millisecond
	// Fresh enough that the client knows a partition's new leader by the time it gives up on the old.
	metadataMaxAge = 500 * time.Millisecond
	// Writes flow again once those of this long a stretch have all been acknowledged.
	flowSpan = time.Second
)

type writer struct {
	records stream
	pace    schedule
	client  *kgo.Client
	halt    context.CancelFunc
	sending sync.WaitGroup
	sent    int // belongs to the sending goroutine until that ends

	mu      sync.Mutex
	acked   map[int]struct{} // acknowledged ahead of oldest
	oldest  int              // the first record not yet acknowledged
	longest time.Duration
	failure error
}

func startWriter(ctx context.Context, t topic) (*writer, error) {
	client, err := t.producer(ctx, kgo.ProduceRequestTimeout(produceTimeout),
		kgo.RequestTimeoutOverhead(replyTimeout), kgo.DialTimeout(replyTimeout), kgo.MetadataMaxAge(metadataMaxAge))
	if err != nil {
		return nil, err
	}
	running, halt := context.WithCancel(ctx)
	w := &writer{records: newStream(100, 1), client: client, halt: halt, acked: map[int]struct{}{}}
	w.pace = scheduleFromNow(writesPerSecond)
	w.sending.Go(func() {
		for ; running.Err() == nil; w.sent++ {
			w.send(ctx, w.sent)
		}
	})
	return w, nil
}

func (w *writer) send(ctx context.Context, index int) {
	rig.SleepUntil(w.pace.due(index))
	w.client.Produce(ctx, w.records.record(index), func(_ *kgo.Record, err error) { w.answered(index, err) })
}

func (w *writer) answered(index int, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.failure = cmp.Or(w.failure, err)
	w.longest = max(w.longest, time.Since(w.pace.due(index)))
	w.acked[index] = struct{}{}
	for _, ok := w.acked[w.oldest]; ok; _, ok = w.acked[w.oldest] {
		delete(w.acked, w.oldest)
		w.oldest++
	}
}

// awaitFlow waits until every write so far, and a further stretch of them, has been answered.
func (w *writer) awaitFlow(ctx context.Context) error {
	goal := w.pace.recordsIn(time.Since(w.pace.start) + flowSpan)
	return rig.Await(ctx, "writes to flow", func() error {
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.oldest < goal {
			return fmt.Errorf("a write to partition %d is unanswered", w.records.record(w.oldest).Partition)
		}
		return nil
	})
}

// takeLongest returns the longest wait since it was last called. No write may have failed.
func (w *writer) takeLongest() (time.Duration, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	longest := w.longest
	w.longest = 0
	if w.failure != nil {
		return 0, fmt.Errorf("a write failed: %w", w.failure)
	}
	return longest, nil
}

// finish stops sending, and waits for the answers still due.
func (w *writer) finish(ctx context.Context) error {
	w.halt()
	w.sending.Wait()
	return w.client.Flush(ctx)
}

func (w *writer) close() {
	w.halt()
	w.client.Close()
	w.sending.Wait()
}
