package wire

import (
	"strings"
	"unsafe"

	"github.com/tidwall/gjson"

	"github.com/retake/retake/internal/run"
)

// A Cutter finds where the messages of requests lie, and reads none of them. A
// request that starts as the one before it did is looked at only where it is
// new. The zero Cutter is ready for one goroutine's use.
type Cutter struct {
	format run.Format
	last   string
	bounds [][2]int
}

// Cut returns the start and end of each element of a request's messages or
// input, or none if that is no well-formed list. They hold until the next call.
// It keeps body, which must not change afterwards.
func (c *Cutter) Cut(f run.Format, body []byte) [][2]int {
	text := unsafe.String(unsafe.SliceData(body), len(body))
	kept := 0
	if f == c.format {
		kept = c.repeated(text)
	}
	// The scan starts at the bracket or comma before the first element that is not kept.
	open := -1
	if kept > 0 {
		open = skipSpace(text, c.bounds[kept-1][1])
	} else if list := gjson.Get(text, listField(f)); list.IsArray() {
		open = list.Index
	}
	c.format, c.last, c.bounds = f, text, c.bounds[:kept]
	if open <= 0 || scanElements(text, open, ']', func(at int) int {
		end := valueEnd(text, at)
		c.bounds = append(c.bounds, [2]int{at, end})
		return end
	}) < 0 {
		c.bounds = c.bounds[:0]
	}
	return c.bounds
}

// repeated counts the elements that text has as the last request had them, each
// with the comma after it.
func (c *Cutter) repeated(text string) int {
	done := 0
	for i := 1; i < len(c.bounds); i++ {
		next := c.bounds[i][0]
		if !strings.HasPrefix(text[done:], c.last[done:next]) {
			return i - 1
		}
		done = next
	}
	return max(0, len(c.bounds)-1)
}
