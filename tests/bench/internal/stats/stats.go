// Package stats summarizes samples.
package stats

import (
	"math"
	"slices"
)

func Sum(values []float64) (total float64) {
	for _, value := range values {
		total += value
	}
	return total
}

func Median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// Percentile is the smallest value that the given share of all values do not exceed.
func Percentile(values []float64, share float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	rank := int(math.Ceil(share * float64(len(sorted))))
	return sorted[max(rank, 1)-1]
}
