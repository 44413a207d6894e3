// The command line.

package main

import (
	"flag"
	"fmt"
	"slices"
	"strings"

	"carril/tests/bench/internal/rig"
)

type options struct {
	rig.Options
	cases                        []string
	jsonFile, plotDir, savedFile string
}

func parseOptions(args []string) (options, error) {
	o := options{cases: caseNames()}
	flags := o.flagSet()
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	if flags.NArg() > 0 {
		return o, fmt.Errorf("unexpected argument %q; see -help", flags.Arg(0))
	}
	for _, name := range o.cases {
		if !slices.Contains(caseNames(), name) {
			return o, fmt.Errorf("unknown case %q; choose from %s", name, strings.Join(caseNames(), ", "))
		}
	}
	return o, o.Anchor(&o.jsonFile, &o.plotDir, &o.savedFile)
}

func (o *options) flagSet() *flag.FlagSet {
	const relative = "; a relative `path` starts at the repository root"
	flags := flag.NewFlagSet("skew", flag.ExitOnError)
	o.Register(flags, rig.KafkaName, rig.CarrilName)
	flags.Func("cases", "comma `list` of "+strings.Join(caseNames(), ", ")+" (default all)", rig.CommaList(&o.cases))
	flags.StringVar(&o.jsonFile, "json", "", "write the figures and curves to this file"+relative)
	flags.StringVar(&o.plotDir, "plots", "", "write the charts to this directory"+relative)
	flags.StringVar(&o.savedFile, "from", "", "run nothing, and take the results from a file that -json wrote"+relative)
	return flags
}
