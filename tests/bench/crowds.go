// Crowds of connections: those that stay, those that write once and go, and those that never read.

package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"carril/tests/bench/internal/rig"
)

const (
	connectionLaps = 5
	// Enough to fill the sockets' buffers several times over, and few enough to be sent without waiting.
	unreadRequests = 50
	unreadBytes    = partitions * mib
)

// manyConnections are all open at once. In each lap every one writes a record and then waits in a
// fetch, until a further record in each partition wakes them all.
func manyConnections(ctx context.Context, c *cluster, count int) ([]reading, error) {
	t, err := c.createTopic(ctx)
	if err != nil {
		return nil, err
	}
	crowd := crowd{topic: t, conns: make([]*rig.Conn, count), value: newStream(100, 1).value(0)}
	defer closeAll(crowd.conns)
	readings, err := c.expense(ctx, func() error {
		err := crowd.each(func(i int) (err error) { crowd.conns[i], err = c.Nodes[0].Dial(ctx); return err })
		for lap := 0; err == nil && lap < connectionLaps; lap++ {
			err = crowd.lap(ctx)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return readings, t.expectStored(ctx, connectionLaps*(count+partitions))
}

func closeAll(conns []*rig.Conn) {
	for _, conn := range conns {
		if conn != nil {
			conn.Reset()
		}
	}
}

type crowd struct {
	topic
	conns []*rig.Conn
	value []byte
	ends  [partitions]int64
}

func (c *crowd) each(do func(int) error) error {
	return shareOut(len(c.conns), waitingClients, func(_, i int) error { return do(i) })
}

func (c *crowd) lap(ctx context.Context) error {
	for i := range c.conns {
		c.ends[i%partitions]++
	}
	return inTurn(
		func() error { return c.each(func(i int) error { return c.write(c.conns[i], i) }) },
		func() error { return c.each(func(i int) error { return c.conns[i].Send(c.longPoll(i)) }) },
		func() error { _, err := c.settle(ctx, 0); return err },
		func() error { return c.wake(ctx) },
	)
}

func (c *crowd) write(conn *rig.Conn, i int) error {
	return produceOne(conn, c.name, int32(i%partitions), noProducer, c.value)
}

func (c *crowd) position(i int) map[int32]int64 {
	return map[int32]int64{int32(i % partitions): c.ends[i%partitions]}
}

func (c *crowd) longPoll(i int) kmsg.Request {
	request := fetchRequest(c.name, mib, c.position(i))
	request.MinBytes, request.MaxWaitMillis = 1, int32(rig.LongestWait.Milliseconds())
	return request
}

func (c *crowd) wake(ctx context.Context) error {
	waker, err := c.Nodes[0].Dial(ctx)
	if err != nil {
		return err
	}
	defer waker.Close()
	err = inTurn(
		func() error { return shareOut(partitions, 1, func(_, i int) error { return c.write(waker, i) }) },
		func() error { return c.each(c.expectWoken) },
	)
	for i := range c.ends {
		c.ends[i]++
	}
	return err
}

func (c *crowd) expectWoken(i int) error {
	response, err := rig.Receive[*kmsg.FetchResponse](c.conns[i], c.longPoll(i))
	if err != nil {
		return err
	}
	records, err := advance(c.position(i), response)
	if err == nil && records != 1 {
		return fmt.Errorf("a waiting fetch got %d records, not one", records)
	}
	return err
}

// manyProducers each connect, get a producer id, write one record and go.
func manyProducers(ctx context.Context, c *cluster, count int) ([]reading, error) {
	t, err := c.createTopic(ctx)
	if err != nil {
		return nil, err
	}
	records := newStream(100, 1).uniform()
	readings, err := c.expense(ctx, func() error {
		return shareOut(count, waitingClients, func(_, i int) error { return produceAndGo(ctx, t, records, i) })
	})
	if err != nil {
		return nil, err
	}
	return readings, t.verify(ctx, records, count)
}

func produceAndGo(ctx context.Context, t topic, records stream, index int) error {
	conn, err := t.Nodes[0].Dial(ctx)
	if err != nil {
		return err
	}
	defer conn.Reset()
	granted, err := rig.Call[*kmsg.InitProducerIDResponse](conn, &kmsg.InitProducerIDRequest{Version: 1})
	if err := errors.Join(err, kerr.ErrorForCode(granted.ErrorCode)); err != nil {
		return err
	}
	return produceOne(conn, t.name, int32(records.partition(index)), granted.ProducerID, records.value(index))
}

// deafCost is that of holding connections that never read, while another client reads the same records.
func deafCost(ctx context.Context, c *cluster, count int) ([]reading, error) {
	stored := smallBatches(unreadBytes)
	t, err := c.topicWith(ctx, stored)
	if err != nil {
		return nil, err
	}
	conns := make([]*rig.Conn, count)
	defer closeAll(conns)
	return c.expense(ctx, func() error {
		return inTurn(
			func() error { return askAndIgnore(ctx, t, conns) },
			func() error { _, err := c.settle(ctx, 0); return err },
			func() error { return stored.verify(ctx, t) },
		)
	})
}

// deafClient keeps its connections until the live traffic has ended.
func deafClient(ctx context.Context, c *cluster, count int) (disturbance, error) {
	t, err := c.topicWith(ctx, smallBatches(unreadBytes))
	return disturbance{topic: t, run: func(liveEnded <-chan struct{}) error {
		conns := make([]*rig.Conn, count)
		defer closeAll(conns)
		err := askAndIgnore(ctx, t, conns)
		<-liveEnded
		return err
	}}, err
}

// askAndIgnore opens the connections, and asks on each for a mebibyte over and over.
func askAndIgnore(ctx context.Context, t topic, conns []*rig.Conn) error {
	return shareOut(len(conns), 1, func(_, i int) (err error) {
		conns[i], err = t.Nodes[0].Dial(ctx)
		for sent := 0; err == nil && sent < unreadRequests; sent++ {
			err = conns[i].Send(fetchRequest(t.name, mib, map[int32]int64{int32(sent % partitions): 0}))
		}
		return err
	})
}
