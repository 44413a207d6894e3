package main

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

// copied is a record as a route would put it into a lane. The first records have offset = index.
func copied(s stream, index int, lane int32) *kgo.Record {
	r := s.record(index)
	r.Headers = []kgo.RecordHeader{
		{Key: "carril.source.partition", Value: fmt.Append(nil, r.Partition)},
		{Key: "carril.source.offset", Value: fmt.Append(nil, index)},
	}
	r.Partition = lane
	return r
}

func TestCopiesMayOvertakeEachOtherOnlyInDifferentLanes(t *testing.T) {
	s := newStream(100, 7).keyed()
	check := func(records ...*kgo.Record) int { return passing(newCopies(s, 4).admit, records) }
	expect(t, check(copied(s, 1, 0), copied(s, 0, 1), copied(s, 2, 0)), 3)
	expect(t, check(copied(s, 1, 0), copied(s, 0, 0)), 1)
}

func TestADoubledChangedExtraOrUnmarkedCopyIsRefused(t *testing.T) {
	s := newStream(100, 7).keyed()
	changed := copied(s, 1, 0)
	changed.Key = nil
	for _, bad := range []*kgo.Record{copied(s, 0, 1), changed, copied(s, 4, 0), s.record(1)} {
		expect(t, passing(newCopies(s, 4).admit, []*kgo.Record{copied(s, 0, 0), bad}), 1)
	}
}
