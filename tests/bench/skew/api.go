// What Carril says of itself over HTTP. No figure that is compared with Kafka's comes from here.

package main

import (
	"context"
	"math"
	"slices"
	"time"

	"carril/tests/bench/internal/rig"
)

const (
	hotPoll  = 250 * time.Millisecond
	hotWatch = 30 * time.Second
	// The key is to be named this many seconds after the shift, and its share to be this close.
	hotDeadline  = 5
	hotTolerance = 0.05
)

type decision struct {
	At      float64 `json:"at"`
	TimeMs  int64   `json:"time_ms"`
	Group   string  `json:"group,omitzero"`
	Verdict string  `json:"verdict"`
	Cause   string  `json:"cause"`
	Reason  string  `json:"reason"`
	Effect  struct {
		Measure   string   `json:"measure"`
		Before    float64  `json:"before"`
		Predicted float64  `json:"predicted"`
		Measured  *float64 `json:"measured"`
	} `json:"effect"`
}

func (t topic) hasAPI() bool { return t.Broker.Name() == rig.CarrilName }

// decisions are those about a group, or about the nodes if the group is empty.
func (t topic) decisions(ctx context.Context, c clock, group string) []decision {
	if !t.hasAPI() {
		return nil
	}
	var history struct{ Decisions []decision }
	if err := t.Get(ctx, "/api/v1/balance/history", &history); err != nil {
		t.logf("%v", err)
	}
	wanted := slices.DeleteFunc(history.Decisions, func(d decision) bool { return d.Group != group })
	for i, d := range wanted {
		wanted[i].At = seconds(time.UnixMilli(d.TimeMs).Sub(c.shift))
	}
	return wanted
}

// watchHotKey times how long the key takes to be listed, and to be listed with its true share.
func (g *group) watchHotKey(ctx context.Context) []figure {
	var named, accurate, offBy *float64
	for at := time.Duration(0); at < hotWatch && g.clock.await(ctx, at) == nil; at += hotPoll {
		share, err := g.topic.keyShare(ctx, g.hotKey)
		if err != nil {
			g.topic.logf("%v", err)
			break
		}
		if share == 0 {
			continue
		}
		now, off := new(seconds(g.clock.now())), math.Abs(share-hotKeyShare)
		if named == nil {
			named = now
		}
		if accurate == nil && off <= hotTolerance {
			accurate = now
		}
		if offBy == nil && *now >= hotDeadline {
			offBy = &off
		}
	}
	return []figure{
		atMost(hotDeadline).judge("s until the key is named", named),
		atMost(hotDeadline).judge("s until its share is within 0.05", accurate),
		atMost(hotTolerance).judge("error of its share after 5 s", offBy),
	}
}

// keyShare is zero for a key that is not listed.
func (t topic) keyShare(ctx context.Context, key string) (float64, error) {
	var hot struct {
		Keys []struct {
			Topic, Key string
			Share      float64
		}
	}
	err := t.Get(ctx, "/api/v1/hot", &hot)
	for _, listed := range hot.Keys {
		if listed.Topic == t.name && listed.Key == key {
			return listed.Share, err
		}
	}
	return 0, err
}
