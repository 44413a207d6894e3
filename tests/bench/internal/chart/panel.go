// One panel: its heading, axes and lines.

package chart

import (
	"fmt"
	"math"

	xfont "golang.org/x/image/font"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// A size is the measures of a panel, and the most steps that its axes may have.
type size struct {
	title, text, stroke vg.Length
	heading, rightRoom  vg.Length
	stepsX, stepsY      float64
}

var (
	large = size{title: 13, text: 10.5, stroke: 2, heading: 54, rightRoom: 78, stepsX: 8, stepsY: 5}
	strip = size{title: 8, text: 10.5, stroke: 2, heading: 32, rightRoom: 78, stepsX: 8, stepsY: 2}
	small = size{title: 10, text: 8.5, stroke: 1.4, heading: 30, rightRoom: 4, stepsX: 4, stepsY: 4}

	gridLine  = draw.LineStyle{Color: faded(grey, 0x38), Width: 0.6}
	shiftLine = draw.LineStyle{Color: grey, Width: 0.8, Dashes: []vg.Length{3, 3}}
)

func (p Panel) draw(c draw.Canvas, s size, extras ...plot.Plotter) error {
	graph := p.frame(s)
	graph.Add(&plotter.Grid{Horizontal: gridLine}, shifts(p.Shifts))
	for i, l := range p.Lines {
		// An earlier line is wider, so that it still shows where a later one covers it.
		curve, err := l.curve(s.stroke + 0.9*vg.Length(len(p.Lines)-1-i))
		if err != nil {
			return err
		}
		graph.Add(curve, moveDots{l, 1.7 * s.stroke})
	}
	graph.Add(extras...)
	c.FillText(bold(s.title, grey), vg.Point{X: c.Min.X, Y: c.Max.Y - s.title/2}, p.Title)
	c.FillText(plain(s.text, grey), vg.Point{X: c.Min.X, Y: c.Max.Y - 1.3*s.title - s.text/2}, p.Axis.Name)
	graph.Draw(draw.Crop(c, 0, -s.rightRoom, 0, -s.heading))
	return nil
}

func (p Panel) frame(s size) *plot.Plot {
	graph := plot.New()
	graph.BackgroundColor = nil
	first, last, top := p.extent()
	stepX := roundStep((last-first)/s.stepsX, 10, 15, 30, 60, 120)
	stepY := roundStep((top-p.Axis.Floor)/s.stepsY, 0.5, 1, 2, 5, 10, 20, 30, 50)
	graph.X.Min, graph.X.Max = first, last
	graph.Y.Min, graph.Y.Max = p.Axis.Floor, math.Ceil(top/stepY)*stepY
	mark(&graph.X, s, stepX, func(at float64) string { return fmt.Sprintf("%.0f s", at) })
	mark(&graph.Y, s, stepY, p.Axis.Format)
	// The same room for any labels keeps the seconds of stacked panels in line.
	graph.Y.Padding = 3.5*s.text - widestLabel(graph.Y)
	return graph
}

func (p Panel) extent() (first, last, top float64) {
	top = p.Axis.LeastTop
	for _, l := range p.Lines {
		for _, at := range l.Points {
			first, last, top = min(first, at.X), max(last, at.X), max(top, at.Y)
		}
	}
	return first, last, top
}

// roundStep is the first choice that is large enough, or else a multiple of the last.
func roundStep(least float64, choices ...float64) (step float64) {
	for _, step = range choices {
		if step >= least {
			return step
		}
	}
	return math.Ceil(least/step) * step
}

// mark leaves an axis nothing but its labels.
func mark(axis *plot.Axis, s size, step float64, format func(float64) string) {
	var ticks plot.ConstantTicks
	for i := int(math.Ceil(axis.Min / step)); float64(i)*step <= axis.Max; i++ {
		ticks = append(ticks, plot.Tick{Value: float64(i) * step, Label: format(float64(i) * step)})
	}
	axis.Tick.Marker = ticks
	axis.Tick.Label.Font, axis.Tick.Label.Color = plain(s.text, grey).Font, grey
	axis.Width, axis.Tick.Width, axis.Tick.Length, axis.Padding = 0, 0, 0, s.text/2
}

func widestLabel(axis plot.Axis) (widest vg.Length) {
	for _, tick := range axis.Tick.Marker.Ticks(axis.Min, axis.Max) {
		widest = max(widest, axis.Tick.Label.Width(tick.Label))
	}
	return widest
}

func (l Line) curve(width vg.Length) (*plotter.Line, error) {
	points := make(plotter.XYs, len(l.Points))
	for i, at := range l.Points {
		points[i] = at
	}
	curve, err := plotter.NewLine(points)
	if err != nil {
		return nil, err
	}
	curve.Color, curve.Width = l.Ink, width
	return curve, nil
}

func plain(height vg.Length, ink Ink) text.Style {
	face := font.Font{Typeface: "Liberation", Variant: "Sans", Size: height}
	return text.Style{Color: ink, Font: face, YAlign: text.YCenter, Handler: plot.DefaultTextHandler}
}

func bold(height vg.Length, ink Ink) text.Style {
	style := plain(height, ink)
	style.Font.Weight = xfont.WeightBold
	return style
}

func faded(ink Ink, opacity uint8) Ink {
	ink.A = opacity
	return ink
}
