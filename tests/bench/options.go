// The command line.

package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

type options struct {
	root     string
	suites   []string
	only     []string
	brokers  []string
	rounds   int
	scale    scale
	carril   string
	settings []string
	jsonFile string
	soak     time.Duration
}

func parseOptions(args []string) (options, error) {
	o := options{
		suites:  []string{"node", "cluster", "failover"},
		brokers: []string{kafkaName, carrilName},
	}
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
	return o, o.resolvePaths()
}

func (o *options) flagSet() *flag.FlagSet {
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	flags.Func("suite", "comma `list` of node, cluster, failover, steady (default node,cluster,failover)", commaList(&o.suites))
	flags.Func("only", "comma `list` of figures, named as in the table (default all)", commaList(&o.only))
	flags.Func("brokers", "comma `list` of kafka, carril (default both)", commaList(&o.brokers))
	flags.IntVar(&o.rounds, "rounds", 0, "measured rounds per figure (default 3; failover 1)")
	flags.Float64Var((*float64)(&o.scale), "scale", 1, "`factor` on volumes and durations; targets are meant for 1")
	flags.StringVar(&o.carril, "carril", "target/release/carril", "Carril's binary; a relative `path` starts at the repository root")
	flags.Func("set", "`NAME=VALUE` setting for Carril (repeatable)", o.addSetting)
	flags.StringVar(&o.jsonFile, "json", "", "also write every round's result to this file; a relative `path` starts at the repository root")
	flags.DurationVar(&o.soak, "soak", 10*time.Minute, "how long the steady suite keeps up full load, before scaling")
	return flags
}

func commaList(into *[]string) func(string) error {
	return func(text string) error {
		*into = strings.Split(text, ",")
		return nil
	}
}

func (o *options) addSetting(text string) error {
	if !strings.Contains(text, "=") {
		return errors.New("want NAME=VALUE")
	}
	o.settings = append(o.settings, text)
	return nil
}

// resolvePaths anchors paths at the root, because `go run -C` changes the working directory.
func (o *options) resolvePaths() (err error) {
	if o.root, err = repositoryRoot(); err != nil {
		return err
	}
	for _, path := range []*string{&o.carril, &o.jsonFile} {
		if *path != "" && !filepath.IsAbs(*path) {
			*path = filepath.Join(o.root, *path)
		}
	}
	return nil
}

func repositoryRoot() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for ; dir != "/"; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "tests", "kafka")); err == nil {
			return dir, nil
		}
	}
	return "", errors.New("run this from inside the Carril repository")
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
