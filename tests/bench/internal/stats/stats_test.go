package stats

import "testing"

func TestMedianIgnoresOrderAndOutliers(t *testing.T) {
	for want, values := range map[float64][]float64{2: {90, 1, 2}, 3: {4, 1, 2, 90}, 7: {7}} {
		if got := Median(values); got != want {
			t.Errorf("the median of %v is %v, want %v", values, got, want)
		}
	}
}

func TestPercentileIsTheNearestRank(t *testing.T) {
	var values []float64
	for v := 1000.0; v >= 1; v-- {
		values = append(values, v)
	}
	got := [3]float64{Percentile(values, 0.99), Percentile(values, 0.999), Percentile([]float64{1, 5}, 0.99)}
	if want := [3]float64{990, 999, 5}; got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}
