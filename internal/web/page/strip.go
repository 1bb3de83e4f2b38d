package page

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/retake/retake/internal/engine"
	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/units"
)

const (
	// stripAtOnce is the length of run above which the strip, which reads every event, comes as a part.
	stripAtOnce = 300
	// A strip has room for between fewestBars and mostBars, so that a bar is neither a block nor a hair.
	fewestBars, mostBars = 10, 200
	laneHeight           = 100
	// maxTroubles bounds the events that the key for the next error knows.
	maxTroubles = 5000
)

// A strip shows where a run's time and tokens went, a bar for each event or few.
type strip struct {
	Part string
	// Width is the room in bars, and Each how many events a bar has.
	Width, Each int
	Lanes       []lane
	// Troubles numbers the events that failed or drifted, and Marks their bars.
	Troubles       string
	Marks          []int
	Errors, Drifts int
}

type lane struct {
	Name   string
	Legend []legend
	Bars   []bar
}

type legend struct{ Class, Text string }

type bar struct {
	X int
	// Number is the event that takes most of it.
	Number int
	Title  string
	Pieces []piece
}

type piece struct {
	Class     string
	Y, Height string
}

// A quantity is something that events use up, in parts.
type quantity struct {
	name  string
	parts []string
	of    func(engine.Mark) []int64
	spell func(int64) string
}

func quantities() []quantity {
	return []quantity{
		{"Time", []string{"model", "tools"}, func(m engine.Mark) []int64 {
			if m.Type == run.TypeLLMCall {
				return []int64{m.DurationMS, 0}
			}
			return []int64{0, m.DurationMS}
		}, units.Duration},
		{"Tokens", []string{"cached", "in", "out"}, func(m engine.Mark) []int64 {
			return []int64{m.Usage.CacheReadTokens, m.Usage.InputTokens + m.Usage.CacheWriteTokens, m.Usage.OutputTokens}
		}, units.Short},
	}
}

func (s *scene) strip(ctx context.Context) (*strip, error) {
	marks, err := s.fork.Outline(ctx)
	if err != nil {
		return nil, err
	}
	out := &strip{Each: max(1, (len(marks)+mostBars-1)/mostBars), Drifts: len(s.fork.Metadata.Drift)}
	out.Width = max(fewestBars, (len(marks)+out.Each-1)/out.Each)
	for _, q := range quantities() {
		if l := q.lane(marks, out.Each); len(l.Legend) > 0 {
			out.Lanes = append(out.Lanes, l)
		}
	}
	var troubles []string
	for i, m := range marks {
		if m.Failed {
			out.Errors++
		} else if driftAt(s.fork.Metadata, i+1) == nil {
			continue
		}
		if len(troubles) < maxTroubles {
			troubles = append(troubles, strconv.Itoa(i+1))
		}
		if x := i / out.Each; len(out.Marks) == 0 || out.Marks[len(out.Marks)-1] != x {
			out.Marks = append(out.Marks, x)
		}
	}
	out.Troubles = strings.Join(troubles, " ")
	return out, nil
}

func (q quantity) lane(marks []engine.Mark, each int) lane {
	l, totals := lane{Name: q.name}, make([]int64, len(q.parts))
	var stacks [][]int64
	var tallest int64
	for from := 0; from < len(marks); from += each {
		b, stack := bar{X: from / each, Number: from + 1}, make([]int64, len(q.parts))
		var sum, largest int64
		for i, m := range marks[from:min(from+each, len(marks))] {
			var own int64
			for part, amount := range q.of(m) {
				amount = max(amount, 0)
				stack[part], totals[part], own = stack[part]+amount, totals[part]+amount, own+amount
			}
			if sum += own; own > largest {
				largest, b.Number = own, from+i+1
			}
		}
		if b.Title = fmt.Sprintf("Event %d, %s: %s", b.Number, gist(marks[b.Number-1].Name), q.spell(sum)); each > 1 {
			b.Title = fmt.Sprintf("Events %d to %d: %s", from+1, min(from+each, len(marks)), q.spell(sum))
		}
		l.Bars, stacks, tallest = append(l.Bars, b), append(stacks, stack), max(tallest, sum)
	}
	for part, total := range totals {
		if total > 0 {
			l.Legend = append(l.Legend, legend{q.parts[part], q.spell(total) + " " + q.parts[part]})
		}
	}
	for i, stack := range stacks {
		const thinnest = 3.0
		y := float64(laneHeight)
		for part, amount := range stack {
			if amount > 0 {
				height := max(thinnest, float64(amount)/float64(tallest)*(laneHeight-2*thinnest))
				y -= height
				l.Bars[i].Pieces = append(l.Bars[i].Pieces, piece{q.parts[part], fmt.Sprintf("%.1f", y), fmt.Sprintf("%.1f", height)})
			}
		}
	}
	return l
}
