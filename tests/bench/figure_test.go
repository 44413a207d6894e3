package main

import (
	"strings"
	"testing"

	"carril/tests/bench/internal/stats"
)

func rounds(values ...float64) *series {
	var readings []reading
	for _, value := range values {
		readings = append(readings, reading{Value: value, Wall: 2 * value})
	}
	return newSeries(readings, stats.Median)
}

func TestARowComparesMediansAndShowsTheSpread(t *testing.T) {
	r := newRow(figure{"produce", "s", ratio(0.5)}, rounds(4, 8, 5), rounds(1, 6, 2), nil)
	expect(t, strings.Join(r.cells(nil), "|"), "produce|s|5|2|0.4 (0.25-0.75)|10 / 4|ratio <= 0.5|met")
}

func TestARatioTargetNeedsBothBrokers(t *testing.T) {
	f := figure{"produce", "s", ratio(0.5)}
	expect(t, newRow(f, rounds(4), rounds(2), nil).Verdict, met)
	expect(t, newRow(f, rounds(4), rounds(2.1), nil).Verdict, missed)
	expect(t, newRow(f, nil, rounds(0.1), nil).Verdict, "")
}

func TestAnAbsoluteTargetLooksAtCarrilAlone(t *testing.T) {
	f := figure{"kill", "s", atMost(2)}
	expect(t, newRow(f, rounds(100), rounds(3), nil).Verdict, missed)
	expect(t, newRow(f, nil, rounds(1), nil).Verdict, met)
	expect(t, newRow(f, rounds(1), nil, nil).Verdict, "")
}

func TestAFloorIsMissedFromBelow(t *testing.T) {
	f := figure{"copy", "records", atLeast(500_000)}
	expect(t, newRow(f, nil, rounds(499_999), nil).Verdict, missed)
	expect(t, newRow(f, nil, rounds(500_000), nil).Verdict, met)
	expect(t, f.target.String(), "carril >= 500000")
}

func TestARangeIsMissedOnEitherSide(t *testing.T) {
	f := figure{"quota", "%", between(90, 110)}
	expect(t, newRow(f, nil, rounds(89), nil).Verdict, missed)
	expect(t, newRow(f, nil, rounds(100), nil).Verdict, met)
	expect(t, newRow(f, nil, rounds(111), nil).Verdict, missed)
	expect(t, f.target.String(), "90 <= carril <= 110")
}

func TestTheFloorStandsInOnlyForATargetThatLiesBelowIt(t *testing.T) {
	f, kafka := figure{"produce", "s", ratioOrFloor(0.4)}, rounds(10)
	expect(t, newRow(f, kafka, rounds(4), rounds(5)).Verdict, met)
	expect(t, newRow(f, kafka, rounds(6.4), rounds(5)).Verdict, metAtFloor)
	expect(t, newRow(f, kafka, rounds(6.6), rounds(5)).Verdict, missed)
	expect(t, newRow(f, kafka, rounds(4.1), rounds(3.9)).Verdict, missed)
	expect(t, newRow(f, kafka, rounds(4.1), nil).Verdict, missed)
}
