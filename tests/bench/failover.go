// The longest wait of any write while a cluster goes through a fault.

package main

import (
	"context"
	"fmt"
	"syscall"

	"carril/tests/bench/internal/rig"
)

// A fault strikes a cluster, and returns what undoes it once writes have found their way round it.
type fault func(context.Context, topic) (repair func() error, err error)

func nothingToRepair() error { return nil }

// longestWriteWait is in seconds. Every write must succeed, and be there once and in order.
func longestWriteWait(strike fault) measurement {
	return onNewTopic(func(ctx context.Context, t topic) ([]reading, error) {
		w, err := startWriter(ctx, t)
		if err != nil {
			return nil, err
		}
		defer w.close()
		if err := writeThrough(ctx, t, w, strike); err != nil {
			return nil, err
		}
		longest, err := w.takeLongest()
		if err != nil {
			return nil, err
		}
		return []reading{{Value: longest.Seconds()}}, t.verify(ctx, w.records, w.sent)
	})
}

func writeThrough(ctx context.Context, t topic, w *writer, strike fault) error {
	repair := nothingToRepair
	return inTurn(
		func() error { return w.awaitFlow(ctx) },
		// The first writes waited for connections and a producer id, not for the fault.
		func() (err error) { _, err = w.takeLongest(); return err },
		func() (err error) { repair, err = strike(ctx, t); return err },
		func() error { return w.awaitFlow(ctx) },
		func() error { return w.finish(ctx) },
		func() error { return repair() },
		func() error { return t.awaitWhole(ctx) },
	)
}

func inTurn(actions ...func() error) error {
	for _, act := range actions {
		if err := act(); err != nil {
			return err
		}
	}
	return nil
}

func (t topic) awaitWhole(ctx context.Context) error {
	if err := t.AwaitReady(ctx); err != nil {
		return err
	}
	return t.awaitInSync(ctx)
}

// A role tells whether a node is the one to strike.
type role func(*rig.Node, quorum) bool

func controller(n *rig.Node, q quorum) bool    { return n.ID == q.leader }
func nonController(n *rig.Node, q quorum) bool { return n.ID != q.leader }

func (c *cluster) find(ctx context.Context, fits role) (*rig.Node, error) {
	q, err := c.quorum(ctx)
	if err != nil {
		return nil, err
	}
	for _, n := range c.Nodes {
		if fits(n, q) {
			return n, nil
		}
	}
	return nil, fmt.Errorf("DescribeQuorum names an unknown leader, %d", q.leader)
}

func killOne(victim role) fault {
	return func(ctx context.Context, t topic) (func() error, error) {
		n, err := t.find(ctx, victim)
		if err != nil {
			return nil, err
		}
		n.Kill()
		return func() error { return t.restart(n) }, nil
	}
}

func freezeOne(victim role) fault {
	return func(ctx context.Context, t topic) (func() error, error) {
		n, err := t.find(ctx, victim)
		if err != nil {
			return nil, err
		}
		return func() error { return n.Process.Signal(syscall.SIGCONT) }, n.Process.Signal(syscall.SIGSTOP)
	}
}

func rollingRestart(ctx context.Context, t topic) (func() error, error) {
	for _, n := range t.Nodes {
		err := inTurn(
			func() error { return n.Terminate(ctx) },
			func() error { return t.restart(n) },
			func() error { return t.awaitWhole(ctx) },
		)
		if err != nil {
			return nil, err
		}
	}
	return nothingToRepair, nil
}

func killAndRestartAll(_ context.Context, t topic) (func() error, error) {
	t.Kill()
	return nothingToRepair, t.restart(t.Nodes...)
}
