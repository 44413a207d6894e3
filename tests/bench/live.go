// Live traffic in a process of its own, as an application's would be. In one process with its
// neighbour's client, it would wait for that one's garbage to be collected.

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"

	"carril/tests/bench/internal/rig"
)

const (
	// liveCommand is the first argument with which the benchmark runs itself, and a liveOrder the second.
	liveCommand = "live"
	// What the process gets to start and make its records.
	liveStartUp = 300 * time.Millisecond
)

type liveOrder struct {
	Seeds    []string
	Topic    string
	Start    time.Time
	Interval time.Duration
	Count    int
}

// deliverApart is deliver, for a schedule that begins liveStartUp from now or later.
func deliverApart(ctx context.Context, t topic, cores string, pace schedule, count int) (delays []float64, err error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	order, err := json.Marshal(liveOrder{t.Seeds(), t.name, pace.start, pace.interval, count})
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, self, liveCommand, string(order))
	rig.KeepTo(cores, cmd)
	cmd.Stderr, cmd.SysProcAttr = os.Stderr, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("live traffic: %w", err)
	}
	return delays, json.Unmarshal(output, &delays)
}

// runLive carries out an order, and prints the delays.
func runLive(ctx context.Context, text string) error {
	var order liveOrder
	if err := json.Unmarshal([]byte(text), &order); err != nil {
		return err
	}
	t := topic{cluster: &cluster{Cluster: rig.Reach(order.Seeds)}, name: order.Topic}
	records := newStream(kib, 1)
	// The sum has a monotonic reading, which the order's time has lost.
	pace := schedule{start: time.Now().Add(time.Until(order.Start)), interval: order.Interval}
	delays, err := deliver(ctx, t, records, pace, order.Count)
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(delays)
}
