package main

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

func issued(l *ledger, partition int32, count int, due time.Duration) (entries []entry) {
	for range count {
		entries = append(entries, l.issue(partition, due))
	}
	return entries
}

func TestARecordIsSkippedOnceALaterOneOfItsPartitionIsHandled(t *testing.T) {
	l := newLedger()
	first, second := issued(l, 0, 6, 0), issued(l, 1, 3, 0)
	for _, e := range []entry{first[1], first[4], second[0]} {
		l.handle(e, time.Second)
	}
	expect(t, l.skipped(), 3)
	l.handle(first[0], time.Second)
	expect(t, l.skipped(), 2)
}

func TestARedeliveryIsCountedButChangesNoOtherFigure(t *testing.T) {
	l := newLedger()
	entries := issued(l, 0, 2, 0)
	l.handle(entries[0], 500*time.Millisecond)
	l.handle(entries[0], 9*time.Second)
	expect(t, l.redelivered, 1)
	expect(t, l.backlog(10), 1)
	expect(t, *l.delay(1, 0, 10), 0.5)
}

func TestBacklogIsWhatWasDueAndNotYetHandled(t *testing.T) {
	l := newLedger()
	early := issued(l, 0, 3, -500*time.Millisecond)
	issued(l, 1, 4, time.Second)
	l.handle(early[0], -100*time.Millisecond)
	l.handle(early[1], 2500*time.Millisecond)
	expect(t, [5]int{l.backlog(-1), l.backlog(0), l.backlog(1), l.backlog(2), l.backlog(3)}, [5]int{0, 2, 2, 6, 5})
	all, waiting := l.tally()
	expect(t, [2]int{all, waiting}, [2]int{7, 5})
}

func TestDelayIsOverTheRecordsHandledInAWindow(t *testing.T) {
	l := newLedger()
	for late := range 200 {
		l.handle(l.issue(0, -time.Duration(late)*time.Second), 0)
	}
	l.handle(l.issue(0, 0), 1250*time.Millisecond)
	expect(t, *l.delay(0.99, 0, 1), 197)
	expect(t, *l.delay(1, 0, 2), 199)
	expect(t, *l.delay(0.99, 1, 2), 1.25)
	expect(t, l.delay(0.99, 2, 9), nil)
}

func TestARecordCarriesItsEntry(t *testing.T) {
	g := &group{ledger: newLedger()}
	g.compose(3, 0)
	e, err := decodeEntry(g.compose(3, -time.Second))
	expect(t, err, nil)
	expect(t, e, entry{partition: 3, number: 1, due: -time.Second})
	_, err = decodeEntry(&kgo.Record{Value: []byte("foreign")})
	expect(t, err != nil, true)
}

func expect[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}
