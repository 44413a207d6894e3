package main

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"carril/tests/bench/internal/rig"
)

func TestWhatNeverHappenedOrCameBeforeTheShiftMissesItsTarget(t *testing.T) {
	expect(t, atMost(30).judge("", new(30.0)).Verdict, met)
	expect(t, atMost(30).judge("", new(30.1)).Verdict, missed)
	expect(t, atMost(30).judge("", new(-2.0)).Verdict, missed)
	expect(t, atMost(30).judge("", nil).Verdict, missed)
	expect(t, atLeast(1).count("", 0).Verdict, missed)
	expect(t, noTarget.judge("", nil).Verdict, "")
}

func sample(name, measure string) outcome {
	return outcome{
		label: label{name, "Title of " + name}, Broker: rig.CarrilName, Measure: measure,
		Figures: []figure{atMost(1).judge("never", nil)},
		Shifts:  []float64{0}, Moves: []move{{At: 1}}, Curve: curveFrom(-1, 1, 1, 2.5, 1),
	}
}

func TestChartsAreRedrawnFromTheSavedFile(t *testing.T) {
	dir := t.TempDir()
	saved := outcomes{sample("hot", delayMeasure), sample("leaders", imbalanceMeasure), sample("zipf", delayMeasure)}
	expect(t, saved.save(filepath.Join(dir, "skew.json")), nil)
	loaded, err := loadOutcomes(filepath.Join(dir, "skew.json"))
	expect(t, err, nil)
	expect(t, reflect.DeepEqual(loaded, saved), true)
	expect(t, loaded.plot(dir), nil)
	for file, name := range map[string]string{"skew-consumers.svg": "hot", "skew-nodes.svg": "leaders", "skew-cases.svg": "zipf"} {
		svg, err := os.ReadFile(filepath.Join(dir, file))
		expect(t, err, nil)
		expect(t, xml.Unmarshal(svg, new(struct{})), nil)
		expect(t, strings.Contains(string(svg), "Title of "+name), true)
	}
}
