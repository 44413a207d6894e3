package main

import (
	"math"
	"slices"
	"testing"
	"time"

	"carril/tests/bench/internal/stats"
)

// firstLoad is the first consumer's records a second, and the total, before any move.
func firstLoad(shape traffic, at time.Duration) [2]float64 {
	rates := afterLeadIn(groupPartitions, groupRate, shape)(at)
	return [2]float64{math.Round(stats.Sum(rates[:fairShare])), math.Round(stats.Sum(rates))}
}

func TestShapesGiveTheFirstConsumerItsShare(t *testing.T) {
	expect(t, firstLoad(hotConsumer(0), -tick), [2]float64{250, 1000})
	expect(t, firstLoad(hotConsumer(0), 0), [2]float64{750, 1000})
	expect(t, firstLoad(oneHotSlot(), 0), [2]float64{918, 1000})
	expect(t, firstLoad(bursts(), burstPeriod), [2]float64{750, 1000})
	expect(t, firstLoad(bursts(), burstPeriod+burstLength), [2]float64{250, 1000})
	expect(t, firstLoad(wandering(), wanderPeriod-tick), [2]float64{750, 1000})
	expect(t, firstLoad(wandering(), time.Hour), [2]float64{83, 1000})
}

func TestZipfOverloadsAConsumerButNoPartitionIsTooMuchForOne(t *testing.T) {
	expect(t, firstLoad(zipf(), 0), [2]float64{591, 1000})
	expect(t, math.Round(slices.Max(zipf()(0))), 322)
}

func TestDealingLosesNoFractions(t *testing.T) {
	owed, dealt := make(dealer, 2), [2]int{}
	for range 8 {
		for _, slot := range owed.deal([]float64{0.5, 7}, time.Second/4) {
			dealt[slot]++
		}
	}
	expect(t, dealt, [2]int{1, 14})
}
