// A workload at its full size and at a tenth, and whether its cost grows faster than the work.

package main

import "context"

const (
	shrinkage = 10
	// Ten times the work may cost ten times as much, and a quarter more for the noise of two rounds.
	mostGrowth = 1.25 * shrinkage
)

func tenthOf(full int) int { return max(1, full/shrinkage) }

// A sized workload gives a reading for each of its figures.
type sized func(ctx context.Context, c *cluster, size int) ([]reading, error)

// atBothSizes runs each size on a new cluster. A figure's own target holds for the full one.
func atBothSizes(full int, work sized, figures ...figure) step {
	var all []figure
	for _, f := range figures {
		all = append(all, figure{f.name + "-tenth", f.unit, target{}}, f, figure{f.name + "-growth", "times", atMost(mostGrowth)})
	}
	return cold(func(ctx context.Context, c *cluster) ([]reading, error) {
		var results [2][]reading
		for i, size := range []int{tenthOf(full), full} {
			err := inTurn(
				func() error { return c.open(ctx) },
				func() (err error) { results[i], err = work(ctx, c, size); return err },
			)
			if err != nil {
				return nil, err
			}
		}
		return withGrowth(results[0], results[1]), nil
	}, all...)
}

func withGrowth(tenth, full []reading) (all []reading) {
	for i := range full {
		all = append(all, tenth[i], full[i], reading{Value: full[i].Value / tenth[i].Value})
	}
	return all
}
