// What many ACLs add to the cost of a single-record request.

package main

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"carril/tests/bench/internal/stats"
)

const (
	aclPairs = 100
	// These open connections and logs, and are not counted.
	leadInPairs = 2
)

// aclOverhead gives the CPU microseconds of a request with one ACL and with many, and then the
// percent that the many add: the median of the pairs, and their lower and upper quartiles. The
// difference is far below the noise of one round, so two nodes take many short turns side by side.
func aclOverhead(acls int, load singles) measurement {
	return func(ctx context.Context, few *cluster) ([]reading, error) {
		twin, err := few.Twin()
		if err != nil {
			return nil, err
		}
		defer twin.Kill()
		many := &cluster{Cluster: twin}
		if err := many.open(ctx); err != nil {
			return nil, err
		}
		return few.withTopic(ctx, func(bare topic) ([]reading, error) {
			return many.withTopic(ctx, func(guarded topic) ([]reading, error) {
				if err := many.createACLs(ctx, crowdOfACLs(guarded.name, acls-1)); err != nil {
					return nil, err
				}
				return compareRequests(ctx, [2]topic{bare, guarded}, load)
			})
		})
	}
}

// crowdOfACLs come as close to the request as they can: a quarter each are other users' on its very
// topic and on a prefix of it, and the user's own on topics and prefixes that begin like it.
func crowdOfACLs(topic string, count int) (acls []acl) {
	const literal, prefixed = kmsg.ACLResourcePatternTypeLiteral, kmsg.ACLResourcePatternTypePrefixed
	for i := range count {
		other, near := fmt.Sprint(user, i), fmt.Sprint(topic, "-", i)
		kinds := []acl{
			topicACL(topic, literal, other), topicACL(topic[:1+i/4%len(topic)], prefixed, other),
			topicACL(near, literal, user), topicACL(near, prefixed, user),
		}
		one := kinds[i%len(kinds)]
		if i%3 == 0 {
			one.PermissionType = kmsg.ACLPermissionTypeDeny
		}
		acls = append(acls, one)
	}
	return acls
}

func compareRequests(ctx context.Context, topics [2]topic, load singles) ([]reading, error) {
	var sides [2]*requester
	for i, t := range topics {
		sides[i] = &requester{topic: t, load: load}
		defer sides[i].close()
	}
	var extra []float64
	for pair := range leadInPairs + aclPairs {
		for turn := range sides {
			// Each goes first in every other pair.
			if err := sides[(pair+turn)%2].round(ctx); err != nil {
				return nil, err
			}
		}
		extra = append(extra, 100*(sides[1].costs[pair]/sides[0].costs[pair]-1))
	}
	extra = extra[leadInPairs:]
	readings := []reading{
		{Value: stats.Median(sides[0].costs[leadInPairs:])}, {Value: stats.Median(sides[1].costs[leadInPairs:])},
		{Value: stats.Median(extra)}, {Value: stats.Percentile(extra, 0.25)}, {Value: stats.Percentile(extra, 0.75)},
	}
	stored := func(t topic) func() error {
		return func() error { return t.expectStored(ctx, load.count*(leadInPairs+aclPairs)) }
	}
	return readings, inTurn(stored(topics[0]), stored(topics[1]))
}

// A requester keeps its clients between rounds, so that no login is counted.
type requester struct {
	topic
	load    singles
	clients []*kgo.Client
	// costs has each round's CPU microseconds per request.
	costs []float64
}

func (r *requester) round(ctx context.Context) error {
	for len(r.clients) < waitingClients {
		client, err := r.producer(ctx)
		if err != nil {
			return err
		}
		r.clients = append(r.clients, client)
	}
	used, err := r.cpuDuring(func() error { return r.write(ctx) })
	r.costs = append(r.costs, stats.Sum(used)*1e6/float64(r.load.count))
	return err
}

func (r *requester) write(ctx context.Context) error {
	var writers errgroup.Group
	for first, client := range r.clients {
		writers.Go(func() (err error) {
			for n := first; err == nil && n < r.load.count; n += len(r.clients) {
				err = client.ProduceSync(ctx, r.load.record(n)).FirstErr()
			}
			return err
		})
	}
	return writers.Wait()
}

func (r *requester) close() {
	for _, client := range r.clients {
		client.Close()
	}
}
