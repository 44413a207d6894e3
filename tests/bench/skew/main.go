// Command skew puts uneven load on Apache Kafka and on Carril, both with default settings, and
// reports what stock clients see.
//
//	go -C tests/bench run ./skew -json skew.json -plots docs/images
//	go -C tests/bench run ./skew -brokers carril -cases hot,leaders
//	go -C tests/bench run ./skew -from skew.json -plots docs/images
//
// Tables go to standard output and progress to standard error. A missed target is reported; only a
// broken run fails.
package main

import (
	"context"
	"errors"
	"os"

	"carril/tests/bench/internal/rig"
)

func main() { rig.Main("skew", run) }

// run reports the cases that finished, even if others broke.
func run(ctx context.Context, args []string) error {
	opts, err := parseOptions(args)
	if err != nil {
		return err
	}
	results, err := obtain(ctx, opts)
	if len(results) == 0 {
		return err
	}
	if opts.jsonFile != "" {
		err = errors.Join(err, results.save(opts.jsonFile))
	}
	if opts.plotDir != "" {
		err = errors.Join(err, results.plot(opts.plotDir))
	}
	return errors.Join(err, results.print(os.Stdout))
}

func obtain(ctx context.Context, opts options) (outcomes, error) {
	if opts.savedFile != "" {
		return loadOutcomes(opts.savedFile)
	}
	brokers, err := opts.FindBrokers(ctx)
	if err != nil {
		return nil, err
	}
	return measure(ctx, brokers, stagesOf(opts.cases))
}
