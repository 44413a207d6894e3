package main

import "testing"

func TestASeriesIsFlatOnceItStopsBeatingItsBest(t *testing.T) {
	expect(t, isFlat(nil), false)
	expect(t, isFlat([]float64{18}), false)
	expect(t, isFlat([]float64{18, 9, 4}), false)
	expect(t, isFlat([]float64{18, 4, 3.8}), true)
	expect(t, isFlat([]float64{4, 9, 4.2}), true)
}

func TestBackgroundWorkIsChargedAndIdlingIsNot(t *testing.T) {
	expect(t, aboveFloor([]float64{2, 2, 2}, 10), 0)
	expect(t, aboveFloor([]float64{2, 52, 2}, 10), 50)
	expect(t, aboveFloor([]float64{50, 50, 10}, 10), 80)
}

func TestSpreadPairsNeighbouringRounds(t *testing.T) {
	low, high := ratioSpread([]float64{1, 4, 3}, []float64{2, 8, 4})
	expect(t, [2]float64{low, high}, [2]float64{0.5, 0.75})
}

func expect[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}
