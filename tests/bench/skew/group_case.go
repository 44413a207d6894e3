// A case about consumers, and the figures that it yields.

package main

import (
	"context"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"carril/tests/bench/internal/rig"
)

const (
	// A case is judged this long after its last shift, and watched a little longer for late moves.
	recoveryTime = 2 * time.Minute
	aftermath    = 30 * time.Second
	// A p99 is over the records handled in this many seconds.
	delayWindow = 5
)

type groupCase struct {
	label
	traffic     traffic
	laterShifts []time.Duration
	protocol    protocol
	assignment  string // the group's carril.assignment, where the default will not do
	slowdown    int    // of the first consumer, from the shift on
	hotKey      string // of every record in the first slot, from the shift on
	hotRate     int    // of the spread route that the group reads through, if it has one
	targets     groupTargets
}

type groupTargets struct{ firstMove, moves, backlog, delay, redelivered target }

func (c groupCase) shifts() []time.Duration { return append([]time.Duration{0}, c.laterShifts...) }
func (c groupCase) judgedAt() time.Duration { return slices.Max(c.shifts()) + recoveryTime }
func (c groupCase) end() time.Duration      { return c.judgedAt() + aftermath }

func (c groupCase) run(ctx context.Context, on *rig.Cluster) (outcome, error) {
	g := &group{groupCase: c, source: topic{on, c.Name, groupPartitions}, owners: newOwners(), ledger: newLedger()}
	if err := g.createTopics(ctx); err != nil {
		return outcome{}, err
	}
	if c.assignment != "" && g.topic.hasAPI() {
		if err := g.topic.configureGroup(ctx, "carril.assignment", c.assignment); err != nil {
			return outcome{}, err
		}
	}
	defer g.disband()
	if err := g.form(ctx); err != nil {
		return outcome{}, err
	}
	g.topic.logf("formed; the shift comes in %s and the end %s later", groupLeadIn, c.end())
	return g.observe(ctx)
}

func (g *group) observe(ctx context.Context) (outcome, error) {
	var sighting []figure
	tasks, working := errgroup.WithContext(ctx)
	tasks.Go(func() error { return g.work(working) })
	if g.explainsHotKey() {
		tasks.Go(func() error { sighting = g.watchHotKey(working); return nil })
	}
	if err := tasks.Wait(); err != nil {
		return outcome{}, err
	}
	result := g.outcome()
	result.Decisions = g.topic.decisions(ctx, g.clock, g.topic.name)
	if g.explainsHotKey() {
		result.Figures = slices.Concat(result.Figures, sighting, []figure{advisesSpreading(result.Decisions)})
	}
	if g.isRouted() {
		copies, err := g.accountForCopies(ctx)
		result.Figures = append(result.Figures, copies...)
		return result, err
	}
	return result, nil
}

func (g *group) isolatesHotKey() bool { return g.hotKey != "" && g.hotRate == 0 }
func (g *group) explainsHotKey() bool { return g.isolatesHotKey() && g.topic.hasAPI() }

func (g *group) outcome() outcome {
	moves, overlaps := g.owners.account()
	judged := secondEnding(g.judgedAt() - 1)
	result := outcome{label: g.label, Measure: delayMeasure, Moves: moves, Curve: g.curve(), Figures: []figure{
		g.targets.firstMove.judge("first move, s after the shift", firstMove(moves)),
		g.targets.moves.count("moves", len(moves)),
		noTarget.judge("longest handover, s", new(longestUnowned(moves))),
		g.targets.backlog.count("backlog after 2 min, records", g.ledger.backlog(judged)),
		g.targets.delay.judge("p99 delay after 2 min, s", g.ledger.delay(0.99, judged-delayWindow, judged)),
		noTarget.judge("peak delay, s", g.ledger.delay(1, 0, secondEnding(g.end()))),
		atMost(0).count("skipped records", g.ledger.skipped()),
		g.targets.redelivered.count("redelivered records", g.ledger.redelivered),
		atMost(0).count("overlaps of ownership", overlaps),
		atMost(0).count("failed commits", int(g.failedCommits.Load())),
	}}
	if g.isolatesHotKey() {
		others := g.owners.heldBy(g.owners.ownerOf(g.slots[0])) - 1
		result.Figures = append(result.Figures, atMost(0).count("partitions beside the hot one", others))
	}
	for _, shift := range g.shifts() {
		result.Shifts = append(result.Shifts, seconds(shift))
	}
	return result
}

func (g *group) curve() (curve []point) {
	for at := secondEnding(-groupLeadIn); at < secondEnding(g.end()); at++ {
		if p99 := g.ledger.delay(0.99, at-delayWindow, at); p99 != nil {
			curve = append(curve, point{At: at, Value: *p99, Backlog: g.ledger.backlog(at)})
		}
	}
	return curve
}

func advisesSpreading(decisions []decision) figure {
	count := 0
	for _, d := range decisions {
		if reason := strings.ToLower(d.Reason); strings.Contains(reason, "spread") && strings.Contains(reason, "key") {
			count++
		}
	}
	return atLeast(1).count("decisions that say to spread the key", count)
}
