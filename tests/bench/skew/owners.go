// Who holds each partition, and when that changed.

package main

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"
)

// A move is one partition's arrival at another consumer or node.
type move struct {
	At        float64 `json:"at"`
	Partition int32   `json:"partition"`
	From      int     `json:"from"`
	To        int     `json:"to"`
	// Unowned is the seconds for which nobody held the partition.
	Unowned float64 `json:"unowned,omitzero"`
}

// owners follows claims and releases. A partition that returns to its last owner has not moved.
type owners struct {
	mu       sync.Mutex
	latest   map[int32]int
	holders  map[int32][]int
	released map[int32]time.Duration
	clock    func() time.Duration // nil until moves count
	moves    []move
	overlaps int
}

func newOwners() *owners {
	return &owners{latest: map[int32]int{}, holders: map[int32][]int{}, released: map[int32]time.Duration{}}
}

// claim is an overlap if another owner has not let go.
func (o *owners) claim(partition int32, owner int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.drop(partition, owner)
	if len(o.holders[partition]) > 0 {
		o.overlaps++
	}
	o.give(partition, owner)
}

// handOver is a release and a claim at once, which is how Metadata shows a change of leader.
func (o *owners) handOver(partition int32, owner int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	delete(o.holders, partition)
	o.give(partition, owner)
}

func (o *owners) release(partition int32, owner int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.drop(partition, owner)
	if o.clock != nil {
		o.released[partition] = o.clock()
	}
}

func (o *owners) give(partition int32, owner int) {
	if last, known := o.latest[partition]; known && last != owner && o.clock != nil {
		m := move{At: seconds(o.clock()), Partition: partition, From: last, To: owner}
		if since, free := o.released[partition]; free {
			m.Unowned = seconds(o.clock() - since)
		}
		o.moves = append(o.moves, m)
	}
	delete(o.released, partition)
	o.latest[partition] = owner
	o.holders[partition] = append(o.holders[partition], owner)
}

func (o *owners) drop(partition int32, owner int) {
	o.holders[partition] = slices.DeleteFunc(o.holders[partition], func(holder int) bool { return holder == owner })
}

func (o *owners) ownerOf(partition int32) int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.latest[partition]
}

func (o *owners) heldBy(owner int) (count int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, holders := range o.holders {
		if slices.Contains(holders, owner) {
			count++
		}
	}
	return count
}

// begin starts to count moves, and returns the partitions in the order of their owners.
func (o *owners) begin(clock func() time.Duration) (slots []int32) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.clock = clock
	return slices.SortedFunc(maps.Keys(o.latest), func(a, b int32) int {
		return cmp.Or(cmp.Compare(o.latest[a], o.latest[b]), cmp.Compare(a, b))
	})
}

func (o *owners) account() (moves []move, overlaps int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.Clone(o.moves), o.overlaps
}

func firstMove(moves []move) *float64 {
	if len(moves) == 0 {
		return nil
	}
	return &moves[0].At
}

func longestUnowned(moves []move) (longest float64) {
	for _, m := range moves {
		longest = max(longest, m.Unowned)
	}
	return longest
}

func movesAfter(moves []move, at float64) (count int) {
	for _, m := range moves {
		if m.At > at {
			count++
		}
	}
	return count
}
