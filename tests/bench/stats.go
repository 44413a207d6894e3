// The arithmetic behind the figures.

package main

import (
	"math"
	"slices"

	"carril/tests/bench/internal/stats"
)

// A round must beat the best before it by this share to show that warm-up is still under way.
const warmingGain = 0.1

// isFlat tells whether a series of costs has stopped falling.
func isFlat(costs []float64) bool {
	last := len(costs) - 1
	return last > 0 && costs[last] >= (1-warmingGain)*slices.Min(costs[:last])
}

// aboveFloor sums what the samples hold beyond the idle level: their median, up to a ceiling.
func aboveFloor(samples []float64, ceiling float64) float64 {
	floor := min(stats.Median(samples), ceiling)
	return max(0, stats.Sum(samples)-floor*float64(len(samples)))
}

// ratioSpread is the range of ratios between rounds that ran next to each other.
func ratioSpread(over, under []float64) (low, high float64) {
	low, high = math.Inf(1), math.Inf(-1)
	for i := range over {
		low, high = min(low, over[i]/under[i]), max(high, over[i]/under[i])
	}
	return low, high
}

func differences(later, earlier []float64) []float64 {
	gaps := make([]float64, len(later))
	for i := range gaps {
		gaps[i] = later[i] - earlier[i]
	}
	return gaps
}
