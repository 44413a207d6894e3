// The shapes of traffic, and how they become whole records.

package main

import (
	"slices"
	"time"

	"carril/tests/bench/internal/stats"
)

const (
	hotConsumerShare = 0.75
	hotKeyShare      = 0.9
	hotNodeShare     = 0.9

	burstLength = 4 * time.Second
	burstPeriod = 30 * time.Second
)

// Traffic is the records a second of each slot, at a time counted from the shift.
//
// Slots are the partitions in the order of their first owners: slots 0 to 2 are those of the first
// consumer. Both brokers so get the same skew, however they assign.
type traffic func(at time.Duration) []float64

func constant(rates []float64) traffic { return func(time.Duration) []float64 { return rates } }

func flat(slots int, total float64) []float64 {
	return slices.Repeat([]float64{total / float64(slots)}, slots)
}

// skewed gives a share of the total to the slots from first up to end, and the rest to the others.
func skewed(slots int, total, share float64, first, end int) []float64 {
	rates := slices.Repeat([]float64{total * (1 - share) / float64(slots-(end-first))}, slots)
	copy(rates[first:], flat(end-first, total*share))
	return rates
}

// afterLeadIn is even until the shift.
func afterLeadIn(slots int, total float64, then traffic) traffic {
	before := flat(slots, total)
	return func(at time.Duration) []float64 {
		if at < 0 {
			return before
		}
		return then(at)
	}
}

func even(total float64) traffic { return constant(flat(groupPartitions, total)) }

func hotConsumer(index int) traffic {
	return constant(skewed(groupPartitions, groupRate, hotConsumerShare, index*fairShare, (index+1)*fairShare))
}

func oneHotSlot() traffic { return constant(skewed(groupPartitions, groupRate, hotKeyShare, 0, 1)) }

// zipf has exponent 1. The first consumer gets 591 records a second, which is too many, but the
// hottest partition has 322, so an assignment exists that every consumer can keep up with.
func zipf() traffic {
	rates := make([]float64, groupPartitions)
	for i := range rates {
		rates[i] = 1 / float64(i+1)
	}
	scale := groupRate / stats.Sum(rates)
	for i := range rates {
		rates[i] *= scale
	}
	return constant(rates)
}

// wandering heats the first partitions of three consumers in turn, and stays on the last.
func wandering() traffic {
	spots := []traffic{hotConsumer(0), hotConsumer(1), hotConsumer(2)}
	return func(at time.Duration) []float64 { return spots[min(int(at/wanderPeriod), len(spots)-1)](at) }
}

func bursts() traffic {
	burst, calm := hotConsumer(0), even(groupRate)
	return func(at time.Duration) []float64 {
		if at%burstPeriod < burstLength {
			return burst(at)
		}
		return calm(at)
	}
}

// A dealer keeps each slot's fraction of a record from one tick to the next.
type dealer []float64

// deal returns the slot of each record that falls due in a span.
func (owed dealer) deal(rates []float64, span time.Duration) (slots []int) {
	for slot, rate := range rates {
		for owed[slot] += rate * span.Seconds(); owed[slot] >= 1; owed[slot]-- {
			slots = append(slots, slot)
		}
	}
	return slots
}
