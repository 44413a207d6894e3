// The outcomes as tables.

package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"text/tabwriter"

	"carril/tests/bench/internal/rig"
)

func (all outcomes) print(to io.Writer) error {
	table := tabwriter.NewWriter(to, 0, 0, 2, ' ', 0)
	for _, c := range all.byCase() {
		printCase(table, c)
	}
	if carril := all.on(rig.CarrilName); carril.Broker != "" {
		printMisses(table, all.misses(rig.CarrilName))
	}
	return table.Flush()
}

func printCase(to io.Writer, c outcomes) {
	kafka, carril := c.on(rig.KafkaName), c.on(rig.CarrilName)
	fullest := slices.MaxFunc(c, func(a, b outcome) int { return len(a.Figures) - len(b.Figures) })
	fmt.Fprintf(to, "\n%s: %s\n  figure\ttarget\tKafka\t\tCarril\n", fullest.Name, fullest.Title)
	for _, f := range fullest.Figures {
		fmt.Fprintf(to, "  %s\t%s\t%s\t%s\n", f.Name, f.Target, kafka.cells(f.Name), carril.cells(f.Name))
	}
	for _, d := range carril.Decisions {
		fmt.Fprintf(to, "  at %.0f s, %s (%s): %s%s\n", d.At, d.Verdict, d.Cause, d.Reason, d.effectText())
	}
}

// cells are a figure's value and verdict.
func (o outcome) cells(name string) string {
	i := slices.IndexFunc(o.Figures, func(f figure) bool { return f.Name == name })
	if i < 0 {
		return "-\t"
	}
	return optional(o.Figures[i].Value) + "\t" + o.Figures[i].Verdict
}

func (d decision) effectText() string {
	if d.Verdict == "abstain" {
		return ""
	}
	e := d.Effect
	return fmt.Sprintf("\n    %s: %s, predicted %s, measured %s", e.Measure, number(e.Before), number(e.Predicted), optional(e.Measured))
}

func (all outcomes) misses(broker string) (misses []string) {
	for _, o := range all {
		for _, f := range o.Figures {
			if o.Broker == broker && f.Verdict == missed {
				misses = append(misses, o.Name+": "+f.Name)
			}
		}
	}
	return misses
}

func printMisses(to io.Writer, misses []string) {
	if len(misses) == 0 {
		fmt.Fprintln(to, "\nCarril met every target of these cases.")
		return
	}
	fmt.Fprintf(to, "\nCarril missed:\n  %s\n", strings.Join(misses, "\n  "))
}

func optional(value *float64) string {
	if value == nil {
		return "none"
	}
	return number(*value)
}

// number keeps three significant digits, and every digit before the point.
func number(value float64) string {
	if math.Abs(value) >= 100 {
		return fmt.Sprintf("%.0f", value)
	}
	return fmt.Sprintf("%.3g", value)
}
