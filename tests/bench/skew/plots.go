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

// A view is one thing that a curve can show.
type view struct {
	axis chart.Axis
	pick func(point) float64
}

var (
	views = map[string]view{
		delayMeasure: {
			chart.Axis{Name: "p99 delay from write to handling", LeastTop: 6, Format: formatDelay},
			func(p point) float64 { return p.Value },
		},
		imbalanceMeasure: {
			chart.Axis{Name: "Busiest node's leader traffic over the mean", Floor: 1, LeastTop: nodeCount, Format: formatImbalance},
			func(p point) float64 { return p.Value },
		},
	}
	// Delay has teeth, since a client works through a fetch one partition at a time. Backlog has none.
	backlogView = view{
		chart.Axis{Name: "Backlog, in records", LeastTop: 2, Format: formatThousands},
		func(p point) float64 { return float64(p.Backlog) / 1000 },
	}
)

// plot writes the charts for which there are outcomes.
func (all outcomes) plot(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	var others []chart.Panel
	var failures error
	for _, c := range all.byCase() {
		panel := c.panel(c[0].Title, views[c[0].Measure])
		switch c[0].Name {
		case headlineGroupCase:
			failures = errors.Join(failures, chart.Headline(filepath.Join(dir, "skew-consumers.svg"), panel, c.panel("", backlogView)))
		case headlineRouteCase:
			failures = errors.Join(failures, chart.Headline(filepath.Join(dir, "skew-route.svg"), panel, c.panel("", backlogView)))
		case headlineNodeCase:
			failures = errors.Join(failures, chart.Headline(filepath.Join(dir, "skew-nodes.svg"), panel))
		default:
			others = append(others, panel)
		}
	}
	if len(others) > 0 {
		failures = errors.Join(failures, chart.Sheet(filepath.Join(dir, "skew-cases.svg"), others))
	}
	return failures
}

func (all outcomes) panel(title string, v view) chart.Panel {
	panel := chart.Panel{Title: title, Axis: v.axis, Shifts: all[0].Shifts}
	panel.Lines = append(panel.Lines, all.on(rig.KafkaName).lines(v, "Kafka", chart.Orange)...)
	panel.Lines = append(panel.Lines, all.on(rig.CarrilName).lines(v, "Carril", chart.Blue)...)
	return panel
}

// lines has none for a broker that did not run.
func (o outcome) lines(v view, name string, ink chart.Ink) []chart.Line {
	if len(o.Curve) == 0 {
		return nil
	}
	line := chart.Line{Name: name, Ink: ink}
	for _, p := range o.Curve {
		line.Points = append(line.Points, chart.Point{X: float64(p.At), Y: v.pick(p)})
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

func formatThousands(thousands float64) string {
	if thousands < 1 {
		return fmt.Sprintf("%.0f", 1000*thousands)
	}
	return fmt.Sprintf("%.0fk", thousands)
}
