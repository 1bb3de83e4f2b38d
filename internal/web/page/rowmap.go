package page

import (
	"fmt"

	"github.com/retake/retake/internal/diff"
)

// A rowMap shows along one line where two runs differ.
type rowMap struct {
	Width  int
	Blocks []mapBlock
}

// A mapBlock stands for a row or a few, and leads to the first that differs.
type mapBlock struct {
	X      int
	Status string
	Side   side
	Number int
	Title  string
}

func (s *scene) rowMap() *rowMap {
	a := s.alignment
	length := a.Shared + len(a.Rows)
	if a.Partial || length < fewestBars {
		return nil
	}
	each := (length + mostBars - 1) / mostBars
	m := &rowMap{Width: (length + each - 1) / each}
	for x := range m.Width {
		b := mapBlock{X: x, Status: "shared", Side: sideFork, Number: x*each + 1}
		for i := max(x*each, a.Shared); i < min((x+1)*each, length); i++ {
			r := a.Rows[i-a.Shared]
			if b.Status != "shared" && r.Status == diff.Same {
				continue
			}
			if b.Status, b.Side = string(r.Status), sideFork; r.B == nil {
				b.Side = sideBase
			}
			if b.Number = stepOn(r, b.Side).Number; r.Status != diff.Same {
				break
			}
		}
		b.Title = fmt.Sprintf("Event %d of %s: %s", b.Number, s.view(b.Side).Metadata.ID, b.Status)
		m.Blocks = append(m.Blocks, b)
	}
	return m
}
