// The Kafka Streams example: how long it takes to join its sample, and to restore its state.

package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"carril/tests/bench/internal/rig"
)

const (
	joinsScript       = "docs/examples/streams-joins/run.sh"
	eventsPerCustomer = 10
	// Nine events are in time, and three joins store each. The table has one more record.
	leastStatePerCustomer = 9*3 + 1
)

// joinResults is what the story of each customer must give, by the last part of the topic's name.
var joinResults = map[string][]string{
	"inner":    {"books novel", "games chess", "lights lamp"},
	"left":     {"books novel", "games chess", "lights lamp", "shoes -", "garden -"},
	"outer":    {"books novel", "games chess", "lights lamp", "shoes -", "garden -", "- voucher"},
	"enriched": {"books novel gold", "games chess gold", "lights lamp gold"},
}

// An application is one round of the example. Its name is the start of all its topics' names.
type application struct {
	*cluster
	tools     rig.Options
	name      string
	customers int
}

// joinTimes gives the seconds of the run, and of a second instance's restore into an empty
// directory. The example times both itself, which leaves out the start of its JVM.
func joinTimes(tools rig.Options, customers int) measurement {
	return func(ctx context.Context, c *cluster) ([]reading, error) {
		a := application{c, tools, fmt.Sprint("joins-", topicsCreated.Add(1)), customers}
		var run, restore float64
		err := inTurn(
			func() (err error) { run, err = a.join(ctx); return err },
			func() (err error) { restore, err = a.restore(ctx); return err },
			func() error { return a.verify(ctx) },
			func() error { return a.deleteTopics(ctx) },
		)
		return []reading{{Value: run}, {Value: restore}}, err
	}
}

func (a application) join(ctx context.Context) (float64, error) {
	var millis float64
	output, err := a.run(ctx, "--events", strconv.Itoa(a.customers*eventsPerCustomer), "create", "write", "join")
	if err == nil {
		err = scanLine(output, "caught up in %f ms", &millis)
	}
	return millis / 1e3, err
}

func (a application) restore(ctx context.Context) (float64, error) {
	var records int
	var millis float64
	output, err := a.run(ctx, "join")
	if err == nil {
		err = scanLine(output, "restored %d records in %f ms", &records, &millis)
	}
	if least := a.customers * leastStatePerCustomer; err == nil && records < least {
		err = fmt.Errorf("%d records were restored, but the state has at least %d", records, least)
	}
	return millis / 1e3, err
}

// run starts an instance without any state, and returns what it printed.
func (a application) run(ctx context.Context, args ...string) (string, error) {
	javaHome, err := a.tools.JavaHome(ctx)
	if err != nil {
		return "", err
	}
	state := filepath.Join(a.Nodes[0].Dir, a.name)
	defer os.RemoveAll(state)
	cmd := exec.CommandContext(ctx, a.tools.Path(joinsScript),
		slices.Concat([]string{"--bootstrap", a.Seeds()[0], "--name", a.name, "--state-dir", state}, args)...)
	cmd.Env, cmd.Stderr = append(os.Environ(), "JAVA_HOME="+javaHome), os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w", joinsScript, err)
	}
	return string(output), nil
}

func scanLine(output, format string, into ...any) error {
	for line := range strings.Lines(output) {
		if _, err := fmt.Sscanf(line, format, into...); err == nil {
			return nil
		}
	}
	return fmt.Errorf("the example printed no line like %q, only %q", format, output)
}

// verify fails unless the committed output has every result once, and nothing else.
func (a application) verify(ctx context.Context) error {
	for suffix, results := range joinResults {
		if err := (topic{a.cluster, a.name + "-" + suffix}).expectCommitted(ctx, dueResults(a.customers, results)); err != nil {
			return err
		}
	}
	return nil
}

// A result is a key and a value.
type result [2]string

func dueResults(customers int, values []string) map[result]bool {
	due := map[result]bool{}
	for number := range customers {
		for _, value := range values {
			due[result{fmt.Sprint("customer-", number+1), value}] = true
		}
	}
	return due
}

// expectCommitted reads every partition to its end, which is a marker, and strikes off what is due.
func (t topic) expectCommitted(ctx context.Context, due map[result]bool) error {
	var ends kadm.ListedOffsets
	err := t.withAdmin(func(admin *kadm.Client) (err error) { ends, err = t.ends(ctx, admin); return err })
	if err != nil {
		return err
	}
	err = t.readCommitted(ctx, ends, func(r *kgo.Record) error {
		found := result{string(r.Key), string(r.Value)}
		if !r.Attrs.IsControl() && !due[found] {
			return fmt.Errorf("%q is doubled or no result at all", found)
		}
		delete(due, found)
		return nil
	})
	if err == nil && len(due) > 0 {
		return fmt.Errorf("%s lacks %d results", t.name, len(due))
	}
	return err
}

func (a application) deleteTopics(ctx context.Context) error {
	return a.withAdmin(func(admin *kadm.Client) error {
		all, err := admin.ListTopics(ctx)
		if err != nil {
			return err
		}
		own := slices.DeleteFunc(all.Names(), func(name string) bool { return !strings.HasPrefix(name, a.name+"-") })
		if _, err := admin.DeleteTopics(ctx, own...); err != nil {
			return err
		}
		return a.awaitIdle(ctx)
	})
}
