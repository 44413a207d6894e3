// How closely a client that would go faster is held to its quotas.

package main

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
)

// quotaShares gives the rates of writing and of reading a load, in percent of the user's quotas.
// Each is timed from the client's start, so the burst that a quota allows at first is included.
func quotaShares(bytesPerSecond int, b bulk) measurement {
	return func(ctx context.Context, c *cluster) ([]reading, error) {
		if err := c.limitUser(ctx, float64(bytesPerSecond)); err != nil {
			return nil, err
		}
		return c.withTopic(ctx, func(t topic) (readings []reading, err error) {
			for _, move := range []func(context.Context, topic) error{b.write, b.verify} {
				began := time.Now()
				if err := move(ctx, t); err != nil {
					return nil, err
				}
				took := time.Since(began).Seconds()
				readings = append(readings, reading{Value: 100 * b.gib() * gib / took / float64(bytesPerSecond), Wall: took})
			}
			return readings, nil
		})
	}
}

func (c *cluster) limitUser(ctx context.Context, bytesPerSecond float64) error {
	return c.withAdmin(func(admin *kadm.Client) error {
		altered, err := admin.AlterClientQuotas(ctx, []kadm.AlterClientQuotaEntry{{
			Entity: kadm.ClientQuotaEntity{{Type: "user", Name: kadm.StringPtr(user)}},
			Ops: []kadm.AlterClientQuotaOp{
				{Key: "producer_byte_rate", Value: bytesPerSecond}, {Key: "consumer_byte_rate", Value: bytesPerSecond},
			},
		}})
		if err == nil {
			err = altered[0].Err
		}
		if err != nil {
			return fmt.Errorf("setting quotas: %w", err)
		}
		return nil
	})
}
