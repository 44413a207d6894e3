package main

import (
	"testing"
	"time"
)

func TestImbalanceCountsIdleNodesInTheMean(t *testing.T) {
	bytes := tally{}
	bytes.add(0, 1, 90)
	bytes.add(999*time.Millisecond, 2, 10)
	bytes.add(time.Second, 3, 80)
	expect(t, *bytes.imbalance(0, 1), 2.7)
	expect(t, *bytes.imbalance(0, 2), 1.5)
	expect(t, bytes.imbalance(2, 3), nil)
}

func curveFrom(first int, values ...float64) (curve []point) {
	for i, value := range values {
		curve = append(curve, point{At: first + i, Value: value})
	}
	return curve
}

func TestNeitherTheLeadInNorADipIsEven(t *testing.T) {
	expect(t, evenFrom(curveFrom(-4, 1, 1, 1, 1, 1, 2.7, 1, 1, 2.7)), nil)
	expect(t, *evenFrom(curveFrom(1, 2.7, 1, 2, 1.1, 1, 1, 1, 1, 1)), 4)
}
