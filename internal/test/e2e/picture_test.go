package e2e

import (
	"errors"
	"flag"
	"image"
	"image/color"
	"image/draw"
	"image/png"
	"os"
	"path/filepath"
	"testing"
	"time"

	uv "github.com/charmbracelet/ultraviolet"
	"github.com/charmbracelet/x/vt"
	"golang.org/x/image/font"
	"golang.org/x/image/font/opentype"
	"golang.org/x/image/math/fixed"

	"glados-agent/internal/test/testkit"
)

var fonts = flag.String("fonts", "/usr/share/fonts/truetype/dejavu", "the folder of the DejaVu fonts, for screenshots")

// A cell of DejaVu Sans Mono at this size is a whole number of pixels, so lines join up.
const (
	fontSize              = 20
	cellWidth, cellHeight = 12, 24
	baseline, margin      = 19, 16
)

func loadFace(t *testing.T, name string) font.Face {
	parsed, err := opentype.Parse([]byte(readFile(t, filepath.Join(*fonts, name))))
	must(t, err)
	face, err := opentype.NewFace(parsed, &opentype.FaceOptions{Size: fontSize, DPI: 72})
	must(t, err)
	return face
}

// writePicture draws the terminal's cells, once they have stopped changing.
func writePicture(t *testing.T, console *testkit.Terminal, path string, background testkit.Background) {
	for before := ""; before != console.ANSI(); time.Sleep(300 * time.Millisecond) {
		before = console.ANSI()
	}
	p := painter{
		regular: loadFace(t, "DejaVuSansMono.ttf"), bold: loadFace(t, "DejaVuSansMono-Bold.ttf"), symbols: loadFace(t, "DejaVuSans.ttf"),
		ink: color.RGBA{0xdd, 0xdd, 0xdd, 0xff}, paper: color.RGBA{0x16, 0x18, 0x1d, 0xff},
	}
	if background == testkit.Light {
		p.ink, p.paper = color.Black, color.White
	}
	console.Inspect(func(screen *vt.Emulator) {
		p.canvas = image.NewRGBA(image.Rect(-margin, -margin, screen.Width()*cellWidth+margin, screen.Height()*cellHeight+margin))
		draw.Draw(p.canvas, p.canvas.Rect, image.NewUniform(p.paper), image.Point{}, draw.Src)
		for y := range screen.Height() {
			for x := range screen.Width() {
				p.paint(screen.CellAt(x, y), image.Pt(x*cellWidth, y*cellHeight))
			}
		}
	})
	f, err := os.Create(path)
	must(t, err)
	must(t, errors.Join((&png.Encoder{CompressionLevel: png.BestCompression}).Encode(f, p.canvas), f.Close()))
}

type painter struct {
	canvas                 *image.RGBA
	regular, bold, symbols font.Face
	ink, paper             color.Color
}

func (p painter) paint(cell *uv.Cell, at image.Point) {
	if cell == nil || cell.Content == "" {
		return
	}
	ink, paper, face := p.ink, p.paper, p.regular
	if cell.Style.Fg != nil {
		ink = cell.Style.Fg
	}
	if cell.Style.Bg != nil {
		paper = cell.Style.Bg
	}
	if cell.Style.Attrs&uv.AttrFaint != 0 {
		ink = color.Gray{0x88}
	}
	if cell.Style.Attrs&uv.AttrReverse != 0 {
		ink, paper = paper, ink
	}
	if cell.Style.Attrs&uv.AttrBold != 0 {
		face = p.bold
	}
	if _, known := face.GlyphAdvance([]rune(cell.Content)[0]); !known {
		face = p.symbols
	}
	draw.Draw(p.canvas, image.Rect(0, 0, cell.Width*cellWidth, cellHeight).Add(at), image.NewUniform(paper), image.Point{}, draw.Src)
	(&font.Drawer{Dst: p.canvas, Src: image.NewUniform(ink), Face: face, Dot: fixed.P(at.X, at.Y+baseline)}).DrawString(cell.Content)
}
