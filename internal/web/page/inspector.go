package page

import (
	"context"
	"slices"

	"github.com/retake/retake/internal/diff"
	"github.com/retake/retake/internal/run"
)

// An inspector shows one tab of one event.
type inspector struct {
	Card card
	// Ref is the event as addresses name it, and Run its run's id.
	Ref, Run string
	Tab      string
	Tabs     []choice
	// Sides leads to the event on each side of its row, in a comparison.
	Sides []choice
	// Close is the page with nothing selected.
	Close string
	// Fork leads to the form, if the event can be forked.
	Fork string

	// The tab has some of these.
	Facts    []fact
	Sections []section
	Changes  []change
	Files    *filesTab
	Form     *forkForm
}

// A choice is one of a few links, of which one is current. One with no Address cannot be chosen.
type choice struct {
	Name, Text, Address string
	Current             bool
}

func (s *scene) inspector(ctx context.Context, on side, e run.Event, tab string) (_ *inspector, err error) {
	p := s.panel(ctx, on, e)
	in := &inspector{Card: s.card(on, e), Ref: p.at.event, Run: p.view.Metadata.ID, Close: s.place.top().query(), Tabs: s.tabs(on, e)}
	if in.Close == "" {
		in.Close = "?"
	}
	if p.forkable() {
		in.Fork = p.at.on(tabFork, "").query()
	}
	if i := slices.IndexFunc(in.Tabs, func(c choice) bool { return c.Name == tab }); i >= 0 {
		in.Tab, in.Tabs[i].Current = tab, true
	} else if tab == tabFork && in.Fork != "" {
		in.Tab = tab
	} else {
		in.Tabs[0].Current = true
	}
	if s.base != nil {
		if in.Sides, err = s.sides(ctx, on, e, in.Tab); err != nil {
			return nil, err
		}
	}
	switch in.Tab {
	case tabDiff:
		for _, f := range s.alignment.Rows[s.rowOf(spot{on, e.Number})].Changes {
			before, after := texts(f)
			in.Changes = append(in.Changes, newChange(f.Field, before, after))
		}
	case tabFiles:
		in.Files, err = p.files(ctx, s.place.path)
	case tabRaw:
		in.Sections, err = p.raw(ctx)
	case tabFork:
		in.Form, err = p.forkForm(ctx, s.place.path)
	default:
		in.Facts, in.Sections, err = p.detail(ctx)
	}
	return in, err
}

func (s *scene) tabs(on side, e run.Event) []choice {
	at := s.place.at(on, e)
	tabs := []choice{{Text: "Event", Address: at.query()}}
	add := func(name, text string) {
		tabs = append(tabs, choice{Name: name, Text: text, Address: at.on(name, "").query()})
	}
	if s.base != nil {
		if i := s.rowOf(spot{on, e.Number}); i >= 0 && s.alignment.Rows[i].Status == diff.Changed {
			add(tabDiff, "Diff")
		}
	}
	if !s.offline || !s.view(on).Metadata.StartSnapshot.IsZero() {
		add(tabFiles, "Files")
	}
	if !s.offline {
		add(tabRaw, "Raw")
	}
	return tabs
}

// sides returns the links to an event and to the one beside it.
func (s *scene) sides(ctx context.Context, on side, e run.Event, tab string) ([]choice, error) {
	var sides []choice
	for _, to := range []side{sideBase, sideFork} {
		c := choice{Name: string(to), Text: s.role(to), Current: to == on}
		var twin []run.Event
		if i := s.rowOf(spot{on, e.Number}); to == on {
			twin = []run.Event{e}
		} else if i >= 0 {
			if step := stepOn(s.alignment.Rows[i], to); step != nil {
				twin = []run.Event{*step.Event}
			}
		} else if e.Number <= s.alignment.Shared {
			var err error
			if twin, err = s.view(to).Events(ctx, e.Number, 1); err != nil {
				return nil, err
			}
		}
		if len(twin) > 0 {
			c.Address = s.place.at(to, twin[0]).on(tab, s.place.path).query("lines", s.place.lines)
		}
		sides = append(sides, c)
	}
	return sides, nil
}
