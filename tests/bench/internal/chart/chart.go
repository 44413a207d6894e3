// Package chart draws curves over time as SVG. The background is transparent, and every colour
// reads on both white and near-black.
package chart

import (
	"bytes"
	"errors"
	"image/color"
	"os"
	"slices"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

// Lengths are in points; 630 is the width of a README's column.
const (
	pageWidth      = 630
	headlineHeight = 250
	stripHeight    = 115
	sheetColumns   = 3
	sheetRowHeight = 145
	legendHeight   = 26
	margin         = 4
	gutter         = 14
)

// A Panel is one case: a few lines over seconds.
type Panel struct {
	Title  string
	Axis   Axis
	Shifts []float64
	Lines  []Line
}

// An Axis runs up from its Floor to LeastTop or beyond, so that noise does not fill a panel.
type Axis struct {
	Name            string
	Floor, LeastTop float64
	Format          func(float64) string
}

// A Line has its points, and the times of its moves, in ascending order.
type Line struct {
	Name   string
	Ink    Ink
	Points []Point
	Moves  []float64
}

// A Point is a value at a time.
type Point = struct{ X, Y float64 }

// An Ink is the colour of a line and of its labels.
type Ink = color.NRGBA

// Blue and Orange also differ to the colour-blind.
var (
	Blue   = Ink{R: 0x2f, G: 0x81, B: 0xf7, A: 0xff}
	Orange = Ink{R: 0xd4, G: 0x6f, B: 0x1c, A: 0xff}
	grey   = Ink{R: 0x73, G: 0x7c, B: 0x87, A: 0xff}
)

// Headline writes one large panel that labels its lines, shifts and moves in place. Below it come
// low strips with other measures of the same seconds.
func Headline(path string, p Panel, strips ...Panel) error {
	below := vg.Length(len(strips)) * stripHeight
	return write(path, headlineHeight+below, func(page draw.Canvas) error {
		err := p.draw(draw.Crop(page, 0, 0, below, 0), large, captions(p), names(p))
		room := draw.Crop(page, 0, 0, 0, below-page.Size().Y)
		for i, s := range strips {
			err = errors.Join(err, s.draw(draw.Tiles{Rows: len(strips), Cols: 1}.At(room, 0, i), strip, names(s)))
		}
		return err
	})
}

// Sheet writes small panels under one legend.
func Sheet(path string, panels []Panel) error {
	rows := (len(panels) + sheetColumns - 1) / sheetColumns
	tiles := draw.Tiles{Rows: rows, Cols: sheetColumns, PadTop: legendHeight, PadX: gutter, PadY: gutter}
	return write(path, legendHeight+vg.Length(rows)*sheetRowHeight, func(page draw.Canvas) error {
		drawLegend(page, slices.MaxFunc(panels, func(a, b Panel) int { return len(a.Lines) - len(b.Lines) }).Lines)
		for i, p := range panels {
			if err := p.draw(tiles.At(page, i%sheetColumns, i/sheetColumns), small); err != nil {
				return err
			}
		}
		return nil
	})
}

func write(path string, height vg.Length, paint func(draw.Canvas) error) error {
	canvas := vgsvg.New(pageWidth, height)
	if err := paint(draw.Crop(draw.New(canvas), margin, -margin, margin, -margin)); err != nil {
		return err
	}
	var svg bytes.Buffer
	if _, err := canvas.WriteTo(&svg); err != nil {
		return err
	}
	// Few readers have the font that the text was measured in, but these have its widths.
	portable := bytes.ReplaceAll(svg.Bytes(), []byte("Liberation Sans"), []byte("Helvetica,Arial,Liberation Sans,sans-serif"))
	return os.WriteFile(path, portable, 0o644)
}
