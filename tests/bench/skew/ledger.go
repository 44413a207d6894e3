// The account of a group's records: which were due, which were handled, and how late.

package main

import (
	"math"
	"sync"
	"time"

	"carril/tests/bench/internal/stats"
)

// An entry is what a record says of itself. Numbers count up in each partition that is written to.
type entry struct {
	partition int32
	number    int
	due       time.Duration
}

type ledger struct {
	mu          sync.Mutex
	handled     map[int32][]bool // by partition and number
	redelivered int
	// These are by the second, and leave out redeliveries.
	arrivals map[int]int
	delays   map[int][]float64
}

func newLedger() *ledger {
	return &ledger{handled: map[int32][]bool{}, arrivals: map[int]int{}, delays: map[int][]float64{}}
}

// issue numbers a new record.
func (l *ledger) issue(partition int32, due time.Duration) entry {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.arrivals[secondEnding(due)]++
	l.handled[partition] = append(l.handled[partition], false)
	return entry{partition: partition, number: len(l.handled[partition]) - 1, due: due}
}

func (l *ledger) handle(e entry, at time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.handled[e.partition][e.number] {
		l.redelivered++
		return
	}
	l.handled[e.partition][e.number] = true
	l.delays[secondEnding(at)] = append(l.delays[secondEnding(at)], seconds(at-e.due))
}

// skipped counts the records that were not handled although a later one of their partition was.
func (l *ledger) skipped() (count int) {
	for _, handled := range l.handled {
		passed := 0
		for _, done := range handled {
			if done {
				count, passed = count+passed, 0
			} else {
				passed++
			}
		}
	}
	return count
}

// tally counts the records that were issued, and those of them that are not handled.
func (l *ledger) tally() (issued, waiting int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, arrived := range l.arrivals {
		issued += arrived
	}
	return issued, l.backlog(math.MaxInt)
}

// backlog counts the records that were due before a second and not handled by then.
func (l *ledger) backlog(at int) (count int) {
	for second, arrived := range l.arrivals {
		if second <= at {
			count += arrived
		}
	}
	for second, delays := range l.delays {
		if second <= at {
			count -= len(delays)
		}
	}
	return count
}

// delay is a percentile over the records handled between two seconds, or nil if none was.
func (l *ledger) delay(share float64, from, until int) *float64 {
	var delays []float64
	for second := from + 1; second <= until; second++ {
		delays = append(delays, l.delays[second]...)
	}
	if len(delays) == 0 {
		return nil
	}
	return new(stats.Percentile(delays, share))
}
