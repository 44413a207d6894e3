// Many groups of one member each, which share a few bare connections.

package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"carril/tests/bench/internal/rig"
)

const (
	// A first join waits for more members, so a connection carries only a few a second.
	groupsPerConnection = 10
	groupLaps           = 3
	groupLapSpan        = 3 * time.Second
)

// manyGroups join, and then send a heartbeat and commit every partition once a lap, always behind
// the log's end. It gives the CPU seconds and memory of that, and the seconds from a restart after
// kill -9 until every group's offsets have been read.
func (s scale) manyGroups(ctx context.Context, c *cluster, count int) ([]reading, error) {
	t, err := c.topicWith(ctx, smallBatches(partitions*mib))
	if err != nil {
		return nil, err
	}
	g := &groups{topic: t, members: make([]loneMember, count), conns: make([]*rig.Conn, 1+count/groupsPerConnection)}
	defer closeAll(g.conns)
	var readings []reading
	var recovery reading
	err = inTurn(
		func() error {
			return c.withAdmin(func(admin *kadm.Client) error { return admin.FindGroupCoordinators(ctx, t.name).Error() })
		},
		func() error { return g.connect(ctx) },
		func() (err error) {
			readings, err = c.expense(ctx, func() error { return g.live(ctx, s.duration(groupLapSpan)) })
			return err
		},
		func() (err error) {
			recovery, err = c.crashUntil(ctx, func() error { return g.checkOffsets(ctx) })
			return err
		},
	)
	return append(readings, recovery), err
}

type groups struct {
	topic
	members []loneMember
	conns   []*rig.Conn
}

func (g *groups) connect(ctx context.Context) error {
	closeAll(g.conns)
	return shareOut(len(g.conns), 1, func(_, i int) (err error) { g.conns[i], err = g.Nodes[0].Dial(ctx); return err })
}

func (g *groups) each(do func(*rig.Conn, *loneMember) error) error {
	return shareOut(len(g.members), len(g.conns), func(worker, i int) error { return do(g.conns[worker], &g.members[i]) })
}

func (g *groups) live(ctx context.Context, lapSpan time.Duration) error {
	for i := range g.members {
		g.members[i] = loneMember{group: fmt.Sprint("group-", i), topic: g.name}
	}
	err := g.each(func(conn *rig.Conn, m *loneMember) error {
		return untilLoaded(ctx, func() error { return m.join(conn) })
	})
	for lap := int64(1); err == nil && lap <= groupLaps; lap++ {
		ends := time.Now().Add(lapSpan)
		err = g.each(func(conn *rig.Conn, m *loneMember) error { return errors.Join(m.heartbeat(conn), m.commit(conn, lap)) })
		rig.SleepUntil(ends)
	}
	return err
}

func (g *groups) checkOffsets(ctx context.Context) error {
	if err := g.connect(ctx); err != nil {
		return err
	}
	return g.each(func(conn *rig.Conn, m *loneMember) error {
		return untilLoaded(ctx, func() error { return m.expectCommitted(conn, groupLaps) })
	})
}

// untilLoaded asks again while the coordinator is not ready.
func untilLoaded(ctx context.Context, ask func() error) error {
	for {
		if err := ask(); !kerr.IsRetriable(err) || rig.Pause(ctx, retryBackoff) != nil {
			return err
		}
	}
}

type loneMember struct {
	group, topic, id string
	generation       int32
}

func (m *loneMember) join(conn *rig.Conn) error {
	subscription := kmsg.ConsumerMemberMetadata{Topics: []string{m.topic}}
	patience := int32(rig.LongestWait.Milliseconds())
	joined, err := rig.Call[*kmsg.JoinGroupResponse](conn, &kmsg.JoinGroupRequest{
		Version: 3, Group: m.group, SessionTimeoutMillis: patience, RebalanceTimeoutMillis: patience, ProtocolType: "consumer",
		Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "cooperative-sticky", Metadata: subscription.AppendTo(nil)}},
	})
	if err := errors.Join(err, kerr.ErrorForCode(joined.ErrorCode)); err != nil {
		return err
	}
	m.id, m.generation = joined.MemberID, joined.Generation
	return m.sync(conn)
}

func (m *loneMember) sync(conn *rig.Conn) error {
	all := kmsg.ConsumerMemberAssignmentTopic{Topic: m.topic}
	for partition := range int32(partitions) {
		all.Partitions = append(all.Partitions, partition)
	}
	assignment := kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{all}}
	synced, err := rig.Call[*kmsg.SyncGroupResponse](conn, &kmsg.SyncGroupRequest{
		Version: 2, Group: m.group, Generation: m.generation, MemberID: m.id,
		GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberID: m.id, MemberAssignment: assignment.AppendTo(nil)}},
	})
	return errors.Join(err, kerr.ErrorForCode(synced.ErrorCode))
}

func (m *loneMember) heartbeat(conn *rig.Conn) error {
	answer, err := rig.Call[*kmsg.HeartbeatResponse](conn, &kmsg.HeartbeatRequest{Version: 2, Group: m.group, Generation: m.generation, MemberID: m.id})
	return errors.Join(err, kerr.ErrorForCode(answer.ErrorCode))
}

func (m *loneMember) commit(conn *rig.Conn, offset int64) error {
	all := kmsg.OffsetCommitRequestTopic{Topic: m.topic}
	for partition := range int32(partitions) {
		all.Partitions = append(all.Partitions, kmsg.OffsetCommitRequestTopicPartition{Partition: partition, Offset: offset})
	}
	answer, err := rig.Call[*kmsg.OffsetCommitResponse](conn, &kmsg.OffsetCommitRequest{
		Version: 5, Group: m.group, Generation: m.generation, MemberID: m.id, Topics: []kmsg.OffsetCommitRequestTopic{all},
	})
	for _, t := range answer.Topics {
		for _, p := range t.Partitions {
			err = errors.Join(err, kerr.ErrorForCode(p.ErrorCode))
		}
	}
	return err
}

func (m *loneMember) expectCommitted(conn *rig.Conn, offset int) error {
	answer, err := rig.Call[*kmsg.OffsetFetchResponse](conn, &kmsg.OffsetFetchRequest{Version: 7, Group: m.group})
	if err := errors.Join(err, kerr.ErrorForCode(answer.ErrorCode)); err != nil {
		return err
	}
	return checkCommitted(answer, partitions, offset)
}
