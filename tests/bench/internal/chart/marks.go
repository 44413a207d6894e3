// What is drawn over the lines: shifts, moves and the words for them.

package chart

import (
	"fmt"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// Moves within this share of a panel's width have one dot, which leaves room for its caption.
const batchWidth = 1.0 / 11

type shifts []float64

func (s shifts) Plot(c draw.Canvas, graph *plot.Plot) {
	x, _ := graph.Transforms(&c)
	for _, at := range s {
		c.StrokeLine2(shiftLine, x(at), c.Min.Y, x(at), c.Max.Y)
	}
}

type batch struct {
	at    float64
	moves int
}

func (l Line) batches(graph *plot.Plot) (batches []batch) {
	span := batchWidth * (graph.X.Max - graph.X.Min)
	for _, at := range l.Moves {
		if len(batches) == 0 || at > batches[len(batches)-1].at+span {
			batches = append(batches, batch{at: at})
		}
		batches[len(batches)-1].moves++
	}
	return batches
}

func (b batch) String() string {
	if b.moves == 1 {
		return "1 move"
	}
	return fmt.Sprint(b.moves, " moves")
}

// place finds the line's last point up to a time.
func (l Line) place(c draw.Canvas, graph *plot.Plot, at float64) vg.Point {
	found := l.Points[0]
	for _, p := range l.Points {
		if p.X <= at {
			found = p
		}
	}
	x, y := graph.Transforms(&c)
	return vg.Point{X: x(found.X), Y: y(found.Y)}
}

type moveDots struct {
	Line
	radius vg.Length
}

func (d moveDots) Plot(c draw.Canvas, graph *plot.Plot) {
	for _, b := range d.batches(graph) {
		c.DrawGlyphNoClip(dot(d.radius, d.Ink), d.place(c, graph, b.at))
	}
}

func dot(radius vg.Length, ink Ink) draw.GlyphStyle {
	return draw.GlyphStyle{Color: ink, Radius: radius, Shape: draw.CircleGlyph{}}
}

// captions name the shifts and moves above the panel.
type captions Panel

func (a captions) Plot(c draw.Canvas, graph *plot.Plot) {
	x, _ := graph.Transforms(&c)
	for _, at := range a.Shifts {
		caption(c, x(at), text.XRight, grey, "traffic shifts")
	}
	for _, l := range a.Lines {
		for _, b := range l.batches(graph) {
			at := l.place(c, graph, b.at)
			c.StrokeLine2(draw.LineStyle{Color: faded(l.Ink, 0x90), Width: 0.8}, at.X, at.Y, at.X, c.Max.Y)
			caption(c, at.X, text.XLeft, l.Ink, b.String())
		}
	}
}

func caption(c draw.Canvas, x vg.Length, align text.XAlignment, ink Ink, words string) {
	style := plain(large.text, ink)
	style.XAlign = align
	c.FillText(style, vg.Point{X: x, Y: c.Max.Y + 0.9*large.text}, words)
}

// names give each line's name and last value at its end.
type names Panel

// Plot puts a name below the one before it, if they would otherwise touch.
func (a names) Plot(c draw.Canvas, graph *plot.Plot) {
	room, previous := 1.2*large.text, c.Max.Y+2*large.text
	for _, l := range a.Lines {
		y := l.place(c, graph, graph.X.Max).Y
		if y > previous-room && y < previous+room {
			y = previous - room
		}
		last := a.Axis.Format(l.Points[len(l.Points)-1].Y)
		c.FillText(bold(large.text, l.Ink), vg.Point{X: c.Max.X + 7, Y: y}, l.Name+" "+last)
		previous = y
	}
}

func drawLegend(c draw.Canvas, lines []Line) {
	const sample, gap = 14, 5
	at := vg.Point{X: c.Min.X, Y: c.Max.Y - small.title/2}
	name := func(style text.Style, words string) {
		c.FillText(style, vg.Point{X: at.X + sample + gap, Y: at.Y}, words)
		at.X += sample + gap + style.Width(words) + gutter
	}
	for _, l := range lines {
		c.StrokeLine2(draw.LineStyle{Color: l.Ink, Width: large.stroke}, at.X, at.Y, at.X+sample, at.Y)
		name(bold(small.title, l.Ink), l.Name)
	}
	c.StrokeLine2(shiftLine, at.X, at.Y, at.X+sample, at.Y)
	name(plain(small.title, grey), "shift")
	c.DrawGlyphNoClip(dot(1.7*small.stroke, Blue), vg.Point{X: at.X + sample - gap, Y: at.Y})
	name(plain(small.title, grey), "moves")
}
