package main

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

// stored gives the records of the stream the offsets that a broker would.
func stored(s stream, indexes ...int) []*kgo.Record {
	var ends [partitions]int64
	var records []*kgo.Record
	for _, i := range indexes {
		r := s.record(i)
		r.Offset = ends[r.Partition]
		ends[r.Partition]++
		records = append(records, r)
	}
	return records
}

func admitted(s stream, want int, records []*kgo.Record) int {
	return passing((&audit{stream: s, want: want}).admit, records)
}

// passing counts the records up to the first that is refused.
func passing(admit auditor, records []*kgo.Record) int {
	for i, r := range records {
		if _, err := admit(r); err != nil {
			return i
		}
	}
	return len(records)
}

func TestAnAuditAcceptsWhatWasWritten(t *testing.T) {
	s := newStream(100, 7)
	indexes := make([]int, 500)
	for i := range indexes {
		indexes[i] = i
	}
	expect(t, admitted(s, 500, stored(s, indexes...)), 500)
}

func TestAnAuditStopsAtALostDoubledSwappedOrExtraRecord(t *testing.T) {
	s := newStream(100, 7)
	expect(t, admitted(s, 4, stored(s, 0, 1, 3)), 2)
	expect(t, admitted(s, 4, stored(s, 0, 1, 1, 2)), 2)
	expect(t, admitted(s, 4, stored(s, 0, 2, 1, 3)), 1)
	expect(t, admitted(s, 2, stored(s, 0, 1, 2)), 2)
	expect(t, admitted(s, 4, stored(s, 0, 1, 2)[1:]), 0)
}
