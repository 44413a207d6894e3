// A suite's results, as a table and as JSON.

package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
)

const absent = "-"

type report struct {
	Suite   string  `json:"suite"`
	Nodes   int     `json:"nodes"`
	Against string  `json:"against"`
	Seconds float64 `json:"seconds"`
	Rows    []row   `json:"figures"`
}

func (r report) print(to io.Writer) error {
	if len(r.Rows) == 0 {
		return nil
	}
	table := tabwriter.NewWriter(to, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "\n%s (nodes: %d, %.0f s)\n", r.Suite, r.Nodes, r.Seconds)
	floored := slices.ContainsFunc(r.Rows, func(r row) bool { return r.Floor != nil })
	floorHeads := ""
	if floored {
		floorHeads = "Floor\tfloor/" + r.Against + "\tCarril/floor\t"
	}
	fmt.Fprintf(table, "figure\tunit\t%s\tCarril\tratio (spread)\t%swall s %[1]s/Carril\ttarget\tverdict\n", r.Against, floorHeads)
	for _, row := range r.Rows {
		var floorCells []string
		if floored {
			floorCells = []string{row.Floor.valueText(), row.FloorRatio.text(), row.OverFloor.text()}
		}
		fmt.Fprintln(table, strings.Join(row.cells(floorCells), "\t"))
	}
	fmt.Fprintln(table)
	return table.Flush()
}

func (r row) cells(floorCells []string) []string {
	return slices.Concat(
		[]string{r.Figure, r.Unit, r.Kafka.valueText(), r.Carril.valueText(), r.Ratio.text()},
		floorCells,
		[]string{r.Kafka.wallText() + " / " + r.Carril.wallText(), r.Target.String(), cmp.Or(r.Verdict, absent)},
	)
}

func (s *series) valueText() string {
	if s == nil {
		return absent
	}
	return number(s.Value)
}

func (s *series) wallText() string {
	if s == nil || s.Wall == 0 {
		return absent
	}
	return number(s.Wall)
}

func (c *comparison) text() string {
	switch {
	case c == nil:
		return absent
	case c.Low == c.High:
		return number(c.Value)
	}
	return fmt.Sprintf("%s (%s-%s)", number(c.Value), number(c.Low), number(c.High))
}

// number keeps three significant digits, and every digit before the point.
func number(value float64) string {
	if value >= 100 {
		return fmt.Sprintf("%.0f", value)
	}
	return fmt.Sprintf("%.3g", value)
}

func writeJSON(path string, reports []report) error {
	text, err := json.MarshalIndent(reports, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(text, '\n'), 0o644)
}
