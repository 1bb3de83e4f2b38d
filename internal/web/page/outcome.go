package page

import (
	"cmp"
	"context"
	"fmt"
	"html/template"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/units"
	"github.com/retake/retake/internal/web/markup"
	"github.com/retake/retake/internal/wire"
)

// An outcome is how one of two compared runs ended.
type outcome struct {
	runFacts
	Side side
	// Role is "base" or "fork" if the runs are that to each other, and else "A" or "B".
	Role string
	// Alone is the address of the run by itself.
	Alone string
	// Decision is its last one, and Answer its last words. Each leads to its event.
	Decision *link
	Answer   template.HTML
	AnswerAt string
	Error    string
	// Last leads to its last event.
	Last *link
}

func (s *scene) role(on side) string {
	switch edit, id := s.alignment.Edit, s.view(on).Metadata.ID; {
	case edit != nil && edit.Fork == id, s.place.with == "" && !s.offline && on == sideFork:
		return "fork"
	case edit != nil, s.place.with == "" && !s.offline:
		return "base"
	case on == sideBase:
		return "A"
	}
	return "B"
}

func (s *scene) outcome(ctx context.Context, on side) (outcome, error) {
	const lookBack, answerLength = 12, 1200
	m := s.view(on).Metadata
	o := outcome{runFacts: s.facts(ctx, m), Side: on, Role: s.role(on), Error: gist(m.Error)}
	if !s.offline {
		o.Alone = place{run: m.ID, alone: m.BaseRunID != ""}.address()
	}
	if m.Status == run.StatusRunning {
		return o, nil
	}
	last, err := s.view(on).Events(ctx, max(1, m.Totals.Events-lookBack+1), lookBack)
	if len(last) > 0 {
		c := s.card(on, last[len(last)-1])
		if o.Last = (&link{strings.TrimSpace(c.Name + " " + excerpt(c.Given, gistLength/4)), c.Address}); c.Failed && m.Status != run.StatusOK {
			o.Error = cmp.Or(o.Error, fmt.Sprintf("Event %d failed: %s", c.Number, c.Outcome))
		}
	}
	answered := false
	for _, e := range slices.Backward(last) {
		switch {
		case e.Decision != nil && o.Decision == nil:
			o.Decision = &link{gist(e.Decision.Decision), s.place.at(on, e).query()}
		case e.IsModelCall() && !answered:
			// Only the last call's words are the run's: a run that stopped part-way has none.
			if answered = true; !e.Exchange.Failed() {
				if text := said(wire.ReadResponse(e.Exchange)); text != "" {
					o.Answer, o.AnswerAt = markup.Markdown(clip(text, answerLength)), s.place.at(on, e).query()
				}
			}
		}
	}
	return o, err
}

// A measure is one figure of both runs.
type measure struct {
	Name, Base, Fork string
	// Delta is the difference, and Trend "more", "less" or "" for none.
	Delta, Trend string
	// Note stands in place of figures that are not known.
	Note string
	// Address, if set, leads to the details.
	Address string
}

func (s *scene) measures(base, fork runFacts) []measure {
	a, b := s.base.Metadata.Totals, s.fork.Metadata.Totals
	count := func(n float64) string { return humanize.Comma(int64(n)) }
	short := func(n float64) string { return units.Short(int64(n)) }
	duration := func(n float64) string { return units.Duration(int64(n)) }
	noCost := "no price"
	if base.Tokens == "" && fork.Tokens == "" {
		noCost = notRecorded
	} else if base.Tokens == "" || fork.Tokens == "" {
		noCost = "not known"
	}
	all := []measure{
		newMeasure("Events", float64(a.Events), float64(b.Events), count),
		newMeasure("Tokens", float64(a.Input()+a.OutputTokens), float64(b.Input()+b.OutputTokens), short).ifKnown(base.Tokens, fork.Tokens, notRecorded),
		newMeasure("Cost", base.usd, fork.usd, units.Dollars).ifKnown(base.Cost, fork.Cost, noCost),
		newMeasure("Time", float64(a.DurationMS), float64(b.DurationMS), duration).ifKnown(base.Time, fork.Time, notRecorded),
	}
	for i := range all { // a run that is half done has saved nothing
		if s.running() {
			all[i].Delta = ""
		}
		if base.Status != run.StatusOK || fork.Status != run.StatusOK {
			all[i].Trend = ""
		}
	}
	files := measure{Name: "Files", Note: notRecorded}
	switch n := len(s.alignment.Files); {
	case s.running():
		files.Note = "not compared yet"
	case base.Detached || fork.Detached:
		files.Note = "not compared: no tool ran"
	case n > 0:
		files.Note, files.Address = units.Count(n, "difference"), "#files"
	case s.alignment.FilesCompared:
		files.Note = "the same"
	}
	return append(all, files)
}

const notRecorded = "not recorded"

// ifKnown returns m if both runs have its figure. One that only one run has is
// shown with nothing to set it against, and where neither has it the note stands.
func (m measure) ifKnown(base, fork, note string) measure {
	switch {
	case base == "" && fork == "":
		return measure{Name: m.Name, Note: note}
	case base == "" || fork == "":
		return measure{Name: m.Name, Base: base, Fork: fork}
	}
	return m
}

func newMeasure(name string, base, fork float64, spell func(float64) string) measure {
	m := measure{Name: name, Base: spell(base), Fork: spell(fork)}
	if base == fork {
		return m
	}
	sign := "+"
	if m.Trend = "more"; fork < base {
		sign, m.Trend = "−", "less"
	}
	m.Delta = sign + spell(math.Abs(fork-base))
	if share := math.Abs(fork-base) / base * 100; share >= 0.5 && share < 1000 {
		m.Delta += fmt.Sprintf(" (%.0f%%)", share)
	}
	return m
}
