// The command line.

package main

import (
	"errors"
	"flag"
	"fmt"
	"time"

	"carril/tests/bench/internal/rig"
)

type options struct {
	rig.Options
	suites   []string
	only     []string
	rounds   int
	scale    scale
	jsonFile string
	soak     time.Duration
	apart    bool
	cores    split
}

func parseOptions(args []string) (options, error) {
	o := options{suites: []string{"node", "cluster", "failover", security}}
	flags := o.flagSet()
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	if flags.NArg() > 0 {
		return o, fmt.Errorf("unexpected argument %q; see -help", flags.Arg(0))
	}
	if !(o.scale > 0) || o.soak <= 0 || o.rounds < 0 {
		return o, errors.New("-scale, -soak and -rounds must be positive")
	}
	if o.apart {
		var err error
		if o.cores, err = splitCores(); err != nil {
			return o, fmt.Errorf("-apart: %w", err)
		}
	}
	return o, o.Anchor(&o.jsonFile)
}

func (o *options) flagSet() *flag.FlagSet {
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	o.Register(flags, rig.KafkaName, rig.CarrilName, rig.FloorName)
	flags.Func("suite", "comma `list` of node, cluster, failover, security, steady, metering, exactly-once, route, scale (default node,cluster,failover,security)", rig.CommaList(&o.suites))
	flags.Func("only", "comma `list` of figures, named as in the table (default all)", rig.CommaList(&o.only))
	flags.IntVar(&o.rounds, "rounds", 0, "measured rounds per figure (default 3; failover and scale 1)")
	flags.Float64Var((*float64)(&o.scale), "scale", 1, "`factor` on volumes and durations; targets are meant for 1")
	flags.StringVar(&o.jsonFile, "json", "", "also write every round's result to this file; a relative `path` starts at the repository root")
	flags.DurationVar(&o.soak, "soak", 10*time.Minute, "how long the steady suite keeps up full load, before scaling")
	flags.BoolVar(&o.apart, "apart", false, "beside a neighbour, give live traffic one core and the nodes the others")
	return flags
}

// A scale shrinks or grows every volume and duration of a run.
type scale float64

// count never goes below one record for each partition.
func (s scale) count(full int) int {
	return max(partitions, int(float64(full)*float64(s)))
}

func (s scale) duration(full time.Duration) time.Duration {
	return time.Duration(float64(full) * float64(s))
}
