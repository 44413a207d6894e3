package main

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestOnlyTheLastRecordOfEachKeyMayRemain(t *testing.T) {
	u := newUpdates(mib)
	last := u.survivors()
	indexes := make([]int, u.count)
	for i := range indexes {
		indexes[i] = i
	}
	var kept, replaced []*kgo.Record
	for index, r := range stored(u.stream, indexes...) {
		if last[u.keyOf(index)] == index {
			kept = append(kept, r)
		} else {
			replaced = append(replaced, r)
		}
	}
	check := func(records ...*kgo.Record) int { return passing((&remains{updates: u, last: last}).admit, records) }
	expect(t, check(kept...), len(last))
	expect(t, check(replaced[0]), 0)
	expect(t, check(kept[0], kept[0]), 1)
	expect(t, (len(replaced)+len(kept)/2)/len(kept), writesPerKey-1)
}
