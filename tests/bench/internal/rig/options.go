// The flags that choose brokers, and the paths that they give.

package rig

import (
	"errors"
	"flag"
	"os"
	"path/filepath"
	"strings"
)

// Options say which brokers run, and how.
type Options struct {
	root     string
	offered  []string
	brokers  []string
	carril   string
	baseline string
	settings []string
}

// Register adds -brokers, -carril, -baseline and -set. The given brokers all run by default.
func (o *Options) Register(flags *flag.FlagSet, brokers ...string) {
	o.offered, o.brokers = brokers, brokers
	flags.Func("brokers", "comma `list` of "+strings.Join(brokers, ", ")+" (default all)", CommaList(&o.brokers))
	flags.StringVar(&o.carril, "carril", "target/release/carril", "Carril's binary; a relative `path` starts at the repository root")
	flags.StringVar(&o.baseline, "baseline", "", "`path` of another build of Carril, to run in Kafka's place with default settings")
	flags.Func("set", "`NAME=VALUE` setting for Carril (repeatable)", o.addSetting)
}

// CommaList parses a flag's value into a list.
func CommaList(into *[]string) func(string) error {
	return func(text string) error {
		*into = strings.Split(text, ",")
		return nil
	}
}

func (o *Options) addSetting(text string) error {
	if !strings.Contains(text, "=") {
		return errors.New("want NAME=VALUE")
	}
	o.settings = append(o.settings, text)
	return nil
}

// Anchor starts the binary's path and the given ones at the repository's root if they are relative,
// because `go run -C` changes the working directory.
func (o *Options) Anchor(paths ...*string) (err error) {
	if o.root, err = repositoryRoot(); err != nil {
		return err
	}
	for _, path := range append(paths, &o.carril, &o.baseline) {
		if *path != "" && !filepath.IsAbs(*path) {
			*path = o.Path(*path)
		}
	}
	return nil
}

// Path locates a file of the repository.
func (o Options) Path(relative string) string { return filepath.Join(o.root, relative) }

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
