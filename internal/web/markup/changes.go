package markup

import (
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"

	"github.com/retake/retake/internal/diff"
)

// A change says that lines a0 up to a1 of one text became lines b0 up to b1 of another.
type change struct{ a0, a1, b0, b1 int }

// changedLines compares two texts, whose lines are a and b. Package diff, which
// copes with any size, finds the lines that stay whole; what lies between them is
// then matched line by line.
func changedLines(before, after string, a, b []string) (changes []change) {
	var from, at struct{ a, b int } // line numbers: past the last whole line, and now
	settle := func(toA, toB int) {
		if from.a == toA && from.b == toB {
			return
		}
		for _, d := range lcs.DiffLines(a[from.a:toA], b[from.b:toB]) {
			changes = append(changes, change{from.a + d.Start, from.a + d.End, from.b + d.ReplStart, from.b + d.ReplEnd})
		}
	}
	for _, s := range diff.Words(before, after) {
		for part := range strings.Lines(s.Text) {
			if !strings.HasSuffix(part, "\n") {
				break
			}
			if s.Op == diff.Equal && len(a[at.a]) == len(part) && len(b[at.b]) == len(part) {
				settle(at.a, at.b)
				from.a, from.b = at.a+1, at.b+1
			}
			if s.Op != diff.Insert {
				at.a++
			}
			if s.Op != diff.Delete {
				at.b++
			}
		}
	}
	settle(len(a), len(b))
	return changes
}
