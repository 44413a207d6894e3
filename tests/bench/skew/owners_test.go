package main

import (
	"fmt"
	"testing"
	"time"
)

func stoppedAt(at time.Duration) func() time.Duration { return func() time.Duration { return at } }

func TestOnlyANewOwnerAfterTheStartIsAMove(t *testing.T) {
	o := newOwners()
	o.claim(0, 1)
	o.release(0, 1)
	o.claim(0, 2)
	o.begin(stoppedAt(7 * time.Second))
	o.release(0, 2)
	o.claim(0, 2)
	o.release(0, 2)
	o.claim(0, 3)
	moves, overlaps := o.account()
	expect(t, len(moves), 1)
	expect(t, moves[0], move{At: 7, Partition: 0, From: 2, To: 3})
	expect(t, overlaps, 0)
}

func TestAHandoverLastsFromTheReleaseToTheClaim(t *testing.T) {
	o, now := newOwners(), time.Second
	o.claim(0, 1)
	o.begin(func() time.Duration { return now })
	o.release(0, 1)
	now += 3 * time.Second
	o.claim(0, 2)
	moves, _ := o.account()
	expect(t, longestUnowned(moves), 3)
}

func TestAClaimBeforeTheReleaseIsAnOverlap(t *testing.T) {
	o := newOwners()
	o.claim(0, 1)
	o.claim(0, 1)
	o.claim(0, 2)
	o.release(0, 1)
	_, overlaps := o.account()
	expect(t, overlaps, 1)
	expect(t, [2]int{o.heldBy(1), o.heldBy(2)}, [2]int{0, 1})
}

func TestSeeingTheSameLeaderAgainIsNoMove(t *testing.T) {
	o := newOwners()
	o.begin(stoppedAt(0))
	for _, leader := range []int{1, 1, 2, 2, 1} {
		o.handOver(0, leader)
	}
	moves, overlaps := o.account()
	expect(t, [3]int{len(moves), overlaps, o.heldBy(2)}, [3]int{2, 0, 0})
}

func TestSlotsKeepEachOwnersPartitionsTogether(t *testing.T) {
	o := newOwners()
	for partition, owner := range []int{1, 0, 1, 0} {
		o.claim(int32(partition), owner)
	}
	expect(t, fmt.Sprint(o.begin(stoppedAt(0))), "[1 3 0 2]")
}

func TestFirstAndLateMoves(t *testing.T) {
	moves := []move{{At: 6}, {At: 8}, {At: 30}}
	expect(t, *firstMove(moves), 6)
	expect(t, firstMove(nil), nil)
	expect(t, movesAfter(moves, 8), 1)
}
