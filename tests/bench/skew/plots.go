// Which outcomes go into which chart.

package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"carril/tests/bench/internal/chart"
	"carril/tests/bench/internal/rig"
)

var axes = map[string]chart.Axis{
	delayMeasure:     {Name: "p99 delay from write to handling", Floor: 0, LeastTop: 6, Format: formatDelay},
	imbalanceMeasure: {Name: "Busiest node's leader traffic over the mean", Floor: 1, LeastTop: nodeCount, Format: formatImbalance},
}

// plot writes the charts for which there are outcomes.
func (all outcomes) plot(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	headlines := map[string]string{headlineGroupCase: "skew-consumers.svg", headlineNodeCase: "skew-nodes.svg"}
	var others []chart.Panel
	var failures error
	for _, c := range all.byCase() {
		if file, found := headlines[c[0].Name]; found {
			failures = errors.Join(failures, chart.Headline(filepath.Join(dir, file), c.panel()))
		} else {
			others = append(others, c.panel())
		}
	}
	if len(others) > 0 {
		failures = errors.Join(failures, chart.Sheet(filepath.Join(dir, "skew-cases.svg"), others))
	}
	return failures
}

func (all outcomes) panel() chart.Panel {
	panel := chart.Panel{Title: all[0].Title, Axis: axes[all[0].Measure], Shifts: all[0].Shifts}
	panel.Lines = append(panel.Lines, all.on(rig.KafkaName).lines("Kafka", chart.Orange)...)
	panel.Lines = append(panel.Lines, all.on(rig.CarrilName).lines("Carril", chart.Blue)...)
	return panel
}

// lines has none for a broker that did not run.
func (o outcome) lines(name string, ink chart.Ink) []chart.Line {
	if len(o.Curve) == 0 {
		return nil
	}
	line := chart.Line{Name: name, Ink: ink}
	for _, p := range o.Curve {
		line.Points = append(line.Points, chart.Point{X: float64(p.At), Y: p.Value})
	}
	for _, m := range o.Moves {
		line.Moves = append(line.Moves, m.At)
	}
	return []chart.Line{line}
}

func formatDelay(seconds float64) string {
	if seconds >= 10 {
		return fmt.Sprintf("%.0f s", seconds)
	}
	return fmt.Sprintf("%.2g s", seconds)
}

func formatImbalance(ratio float64) string { return fmt.Sprintf("%.3g×", ratio) }
