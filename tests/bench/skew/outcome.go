// What a case showed on one broker: enough to print and plot it again.

package main

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"slices"
	"time"
)

const (
	delayMeasure     = "p99 delay"
	imbalanceMeasure = "imbalance"

	met    = "ok"
	missed = "MISS"
)

// All times in an outcome are seconds after the first shift.
type outcome struct {
	label
	Broker    string     `json:"broker"`
	Figures   []figure   `json:"figures"`
	Decisions []decision `json:"decisions,omitempty"`
	Shifts    []float64  `json:"shifts"`
	Moves     []move     `json:"moves,omitempty"`
	Measure   string     `json:"measure"` // what the curve shows
	Curve     []point    `json:"curve"`
}

type point struct {
	At      int     `json:"at"`
	Value   float64 `json:"value"`
	Backlog int     `json:"backlog,omitzero"`
}

type figure struct {
	Name    string   `json:"name"`
	Value   *float64 `json:"value"` // nil for what never happened
	Target  string   `json:"target,omitzero"`
	Verdict string   `json:"verdict,omitzero"`
}

type target struct {
	text      string
	low, high float64
}

var noTarget target

// atMost also refuses a negative figure, such as a first move before the shift.
func atMost(limit float64) target {
	return target{text: fmt.Sprint("<= ", limit), high: limit}
}

func atLeast(limit float64) target {
	return target{text: fmt.Sprint(">= ", limit), low: limit, high: math.Inf(1)}
}

func (t target) judge(name string, value *float64) figure {
	f := figure{Name: name, Value: value, Target: t.text}
	switch {
	case t == noTarget:
	case value != nil && t.low <= *value && *value <= t.high:
		f.Verdict = met
	default:
		f.Verdict = missed
	}
	return f
}

func (t target) count(name string, value int) figure { return t.judge(name, new(float64(value))) }

// seconds keeps the milliseconds.
func seconds(span time.Duration) float64 { return float64(span.Milliseconds()) / 1000 }

// secondEnding is the first whole second after a moment.
func secondEnding(at time.Duration) int { return int(math.Floor(at.Seconds())) + 1 }

type outcomes []outcome

// byCase keeps the order of the cases, and has in each the outcome of every broker that ran it.
func (all outcomes) byCase() (cases []outcomes) {
	for _, o := range all {
		i := slices.IndexFunc(cases, func(c outcomes) bool { return c[0].Name == o.Name })
		if i < 0 {
			i, cases = len(cases), append(cases, nil)
		}
		cases[i] = append(cases[i], o)
	}
	return cases
}

// on is the zero outcome for a broker that did not run.
func (all outcomes) on(broker string) outcome {
	if i := slices.IndexFunc(all, func(o outcome) bool { return o.Broker == broker }); i >= 0 {
		return all[i]
	}
	return outcome{}
}

func (all outcomes) save(path string) error {
	text, err := json.Marshal(all)
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(text, '\n'), 0o644)
}

func loadOutcomes(path string) (all outcomes, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(text, &all); err != nil {
		return nil, fmt.Errorf("%s was not written by -json: %w", path, err)
	}
	return all, nil
}
