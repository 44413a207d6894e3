// What the broker processes cost: CPU time and memory, as the kernel accounts them.

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"carril/tests/bench/internal/rig"
	"carril/tests/bench/internal/stats"
)

const (
	settleSlice   = 125 * time.Millisecond
	memorySlice   = 5 * time.Millisecond
	longestSettle = 10 * time.Second
	// A node is quiet while it uses less than this share of a core.
	quietShare = 0.08
)

// cpuTime is user plus system time of all threads, past and present, to the nanosecond.
func cpuTime(pid int) (time.Duration, error) {
	const schedulerClock = 2 // The id is built as in clock_getcpuclockid(3).
	var used unix.Timespec
	if err := unix.ClockGettime(int32(^pid<<3|schedulerClock), &used); err != nil {
		return 0, fmt.Errorf("reading the CPU clock of process %d: %w", pid, err)
	}
	return time.Duration(used.Nano()), nil
}

// anonymousMiB leaves out mapped files, which are page cache whichever way a broker reads them.
func anonymousMiB(pid int) (float64, error) {
	kib, err := procFigure(pid, "status", "RssAnon")
	return kib / 1024, err
}

// procFigure reads the number after a name in one of a process's files in /proc.
func procFigure(pid int, file, name string) (value float64, err error) {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(text), "\n"+name+":")
	if _, err := fmt.Sscan(rest, &value); err != nil {
		return 0, fmt.Errorf("reading %s of process %d: %w", name, pid, err)
	}
	return value, nil
}

// cpuDuring returns the CPU seconds that each node uses while work runs.
func (c *cluster) cpuDuring(work func() error) ([]float64, error) {
	before, err := c.cpuSeconds()
	if err != nil {
		return nil, err
	}
	if err := work(); err != nil {
		return nil, err
	}
	used, err := c.cpuSeconds()
	for i := range used {
		used[i] -= before[i]
	}
	return used, err
}

func (c *cluster) cpuSeconds() ([]float64, error) {
	var seconds []float64
	for _, n := range c.Nodes {
		used, err := cpuTime(n.Process.Pid)
		if err != nil {
			return nil, err
		}
		seconds = append(seconds, used.Seconds())
	}
	return seconds, nil
}

// settle watches the nodes for at least the given time and until they are quiet. It returns the
// CPU seconds they used above their idle rate, so that the wait itself is charged to nobody.
func (c *cluster) settle(ctx context.Context, atLeast time.Duration) (float64, error) {
	quiet := quietShare * settleSlice.Seconds() * float64(len(c.Nodes))
	var used []float64
	for waited := settleSlice; ; waited += settleSlice {
		perNode, err := c.cpuDuring(func() error { return rig.Pause(ctx, settleSlice) })
		if err != nil {
			return 0, err
		}
		used = append(used, stats.Sum(perNode))
		if waited >= atLeast && (stats.Sum(perNode) < quiet || waited >= longestSettle) {
			return aboveFloor(used, quiet), nil
		}
	}
}

// cost is the CPU seconds of work and of the background work it leaves behind, such as syncs and
// garbage collection. Its wall time is that of the work alone.
func (c *cluster) cost(ctx context.Context, aftermath time.Duration, work func() error) (reading, error) {
	began := time.Now()
	during, err := c.cpuDuring(work)
	if err != nil {
		return reading{}, err
	}
	wall := time.Since(began)
	after, err := c.settle(ctx, aftermath)
	return reading{Value: stats.Sum(during) + after, Wall: wall.Seconds()}, err
}

// watch looks until done says so, seldom enough that the looking costs a broker next to nothing.
func watch(ctx context.Context, what string, done func() (bool, error)) error {
	for {
		if over, err := done(); over || err != nil {
			return err
		}
		if err := rig.Pause(ctx, settleSlice); err != nil {
			return fmt.Errorf("waiting for %s: %w", what, err)
		}
	}
}

// peakMemoryDuring returns the most anonymous MiB that the first node holds while work runs.
func (c *cluster) peakMemoryDuring(work func() error) (peak float64, err error) {
	done := make(chan error, 1)
	go func() { done <- work() }()
	for ticks := time.Tick(memorySlice); ; {
		select {
		case failure := <-done:
			return peak, errors.Join(failure, err)
		case <-ticks:
			held, unread := anonymousMiB(c.Nodes[0].Process.Pid)
			peak, err = max(peak, held), cmp.Or(err, unread)
		}
	}
}

// expense is the CPU seconds of work, and the first node's peak of anonymous MiB meanwhile.
func (c *cluster) expense(ctx context.Context, work func() error) ([]reading, error) {
	var peak float64
	cost, err := c.cost(ctx, 0, func() (err error) {
		peak, err = c.peakMemoryDuring(work)
		return err
	})
	return []reading{cost, {Value: peak}}, err
}

// idleShare is the busiest node's percentage of a core over a span.
func (c *cluster) idleShare(ctx context.Context, span time.Duration) (reading, error) {
	used, err := c.cpuDuring(func() error { return rig.Pause(ctx, span) })
	if err != nil {
		return reading{}, err
	}
	return reading{Value: 100 * slices.Max(used) / span.Seconds(), Wall: span.Seconds()}, nil
}

// memoryPerNode is a measurement: the mean anonymous MiB of the nodes.
func memoryPerNode(_ context.Context, c *cluster) ([]reading, error) {
	var total float64
	for _, n := range c.Nodes {
		held, err := anonymousMiB(n.Process.Pid)
		if err != nil {
			return nil, err
		}
		total += held
	}
	return []reading{{Value: total / float64(len(c.Nodes))}}, nil
}
