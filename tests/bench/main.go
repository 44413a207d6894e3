// Command bench runs Apache Kafka and Carril side by side on Linux, drives both with the same
// client, and prints each figure with its ratio and target. The program in floor/ runs beside them
// wherever a target may lie below what any broker must spend.
//
//	go run -C tests/bench . -suite node
//	go run -C tests/bench . -suite node -brokers carril -only produce-16k -rounds 1
//
// Brokers keep their data under TMPDIR, which should be on a real disk. The table goes to standard
// output and progress to standard error. A missed target is reported; only a broken run fails.
package main

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"carril/tests/bench/internal/rig"
)

func main() { rig.Main("bench", run) }

func run(ctx context.Context, args []string) error {
	if len(args) == 2 && args[0] == liveCommand {
		return runLive(ctx, args[1])
	}
	opts, err := parseOptions(args)
	if err != nil {
		return err
	}
	suites, err := selectSuites(opts)
	if err != nil {
		return err
	}
	brokers, err := opts.FindBrokers(ctx)
	if err != nil {
		return err
	}
	reports, err := runSuites(ctx, suites, brokers, &reserve{opts.scale.count(readyBytes)})
	if opts.jsonFile != "" {
		err = errors.Join(err, writeJSON(opts.jsonFile, reports))
	}
	return err
}

// runSuites carries on after a suite breaks, and prints whatever each one measured.
func runSuites(ctx context.Context, suites []suite, brokers []rig.Broker, memory *reserve) ([]report, error) {
	var reports []report
	var failures error
	against := "Kafka"
	if slices.ContainsFunc(brokers, func(b rig.Broker) bool { return b.Name() == rig.BaselineName }) {
		against = rig.BaselineName
	}
	for _, s := range suites {
		began := time.Now()
		rows, err := s.run(ctx, brokers, memory)
		r := report{Suite: s.name, Nodes: s.nodes, Against: against, Seconds: time.Since(began).Seconds(), Rows: rows}
		reports = append(reports, r)
		failures = errors.Join(failures, r.print(os.Stdout), err)
		if ctx.Err() != nil {
			break
		}
	}
	return reports, failures
}
