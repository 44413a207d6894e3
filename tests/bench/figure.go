// A figure, its target, and the verdict on what was measured.

package main

import (
	"fmt"

	"carril/tests/bench/internal/stats"
)

const (
	met        = "met"
	metAtFloor = "met at the floor"
	missed     = "MISSED"

	// Where a target lies below the floor, Carril may cost this many times the floor.
	floorAllowance = 1.3
)

type figure struct {
	name   string
	unit   string
	target target
}

type basis string

const (
	ofRatio  basis = "ratio"
	ofCarril basis = "carril"
)

// A target is a limit on Carril's figure, or on its ratio to Kafka's. The zero one is none.
type target struct {
	Of      basis    `json:"of"`
	AtMost  *float64 `json:"at_most,omitzero"`
	AtLeast *float64 `json:"at_least,omitzero"`
	// floored says that the floor is measured too, and stands in for a ratio that it misses itself.
	floored bool
}

func ratioOrFloor(limit float64) target { return target{Of: ofRatio, AtMost: &limit, floored: true} }

func ratio(limit float64) target   { return target{Of: ofRatio, AtMost: &limit} }
func atMost(limit float64) target  { return target{Of: ofCarril, AtMost: &limit} }
func atLeast(limit float64) target { return target{Of: ofCarril, AtLeast: &limit} }

func between(low, high float64) target { return target{Of: ofCarril, AtLeast: &low, AtMost: &high} }

func (t target) String() string {
	switch {
	case t.AtMost != nil && t.AtLeast != nil:
		return fmt.Sprintf("%g <= %s <= %g", *t.AtLeast, t.Of, *t.AtMost)
	case t.AtMost != nil:
		return fmt.Sprintf("%s <= %g", t.Of, *t.AtMost)
	case t.AtLeast != nil:
		return fmt.Sprintf("%s >= %g", t.Of, *t.AtLeast)
	}
	return absent
}

func (t target) judge(value float64) string {
	if (t.AtMost == nil || value <= *t.AtMost) && (t.AtLeast == nil || value >= *t.AtLeast) {
		return met
	}
	return missed
}

// A series is one broker's rounds of one figure, and their summary.
type series struct {
	reading
	Rounds []float64 `json:"rounds"`
}

func newSeries(readings []reading, summarize func([]float64) float64) *series {
	var values, walls []float64
	for _, r := range readings {
		values, walls = append(values, r.Value), append(walls, r.Wall)
	}
	return &series{reading: reading{Value: summarize(values), Wall: stats.Median(walls)}, Rounds: values}
}

// A comparison is one series over another, with the range that single rounds gave.
type comparison struct {
	Value float64 `json:"value"`
	Low   float64 `json:"low"`
	High  float64 `json:"high"`
}

// compare gives nil unless both ran.
func compare(over, under *series) *comparison {
	if over == nil || under == nil {
		return nil
	}
	low, high := ratioSpread(over.Rounds, under.Rounds)
	return &comparison{Value: over.Value / under.Value, Low: low, High: high}
}

// A row leaves out whatever needs a broker that did not run.
type row struct {
	Figure string      `json:"figure"`
	Unit   string      `json:"unit"`
	Kafka  *series     `json:"kafka,omitzero"`
	Carril *series     `json:"carril,omitzero"`
	Ratio  *comparison `json:"ratio,omitzero"`
	Floor  *series     `json:"floor,omitzero"`
	// FloorRatio is the floor over Kafka, and OverFloor is Carril over the floor.
	FloorRatio *comparison `json:"floor_ratio,omitzero"`
	OverFloor  *comparison `json:"over_floor,omitzero"`
	Target     target      `json:"target,omitzero"`
	Verdict    string      `json:"verdict,omitzero"`
}

func newRow(f figure, kafka, carril, floor *series) row {
	r := row{
		Figure: f.name, Unit: f.unit, Kafka: kafka, Carril: carril, Floor: floor, Target: f.target,
		Ratio: compare(carril, kafka), FloorRatio: compare(floor, kafka), OverFloor: compare(carril, floor),
	}
	switch {
	case f.target.Of == ofRatio && r.Ratio != nil:
		r.Verdict = r.judgeRatio()
	case f.target.Of == ofCarril && carril != nil:
		r.Verdict = f.target.judge(carril.Value)
	}
	return r
}

func (r row) judgeRatio() string {
	verdict := r.Target.judge(r.Ratio.Value)
	belowFloor := r.Floor != nil && r.Target.judge(r.FloorRatio.Value) == missed
	if verdict == missed && belowFloor && r.OverFloor.Value <= floorAllowance {
		return metAtFloor
	}
	return verdict
}
