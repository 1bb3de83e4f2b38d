package engine

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/retake/retake/internal/fault"
	"github.com/retake/retake/internal/run"
)

// A Mark is the little that an overview of a whole run shows of one event.
type Mark struct {
	ID   string
	Type run.Type
	// Name is the tool's or the model's.
	Name       string
	DurationMS int64
	Usage      run.Usage
	Failed     bool
}

func markOf(e run.Event) Mark {
	m := Mark{ID: e.ID, Type: e.Type, DurationMS: e.DurationMS}
	switch {
	case e.Exchange != nil:
		m.Name, m.Usage, m.Failed = e.Exchange.Model, e.Exchange.Usage, e.Exchange.Failed()
	case e.Tool != nil:
		m.Name, m.Failed = e.Tool.Name, e.Tool.Result.Error != ""
	}
	return m
}

// Outline returns a Mark for each event. It reads those that no earlier Outline
// of the run has.
func (v *View) Outline(ctx context.Context) ([]Mark, error) {
	for {
		// What one asker has under way may stop short of another's longer View.
		marks, _ := v.views.outlines.Get(v.log.Version.Key)
		if len(marks) < v.log.Len {
			var err error
			if marks, err = once(ctx, v.views, v.log.Version.Key, v.extendOutline); err != nil {
				return nil, err
			}
		}
		if len(marks) >= v.log.Len {
			return marks[:v.log.Len:v.log.Len], nil
		}
	}
}

// extendOutline runs for one View of a run at a time, so it may append in place.
func (v *View) extendOutline(ctx context.Context) ([]Mark, error) {
	marks, _ := v.views.outlines.Get(v.log.Version.Key)
	known := len(marks)
	if known >= v.log.Len {
		return marks, nil
	}
	marks = slices.Grow(marks, v.log.Len-known)[:v.log.Len]
	const chunk = 512
	log := v.log.With(v.views.readerFor(v.log.Len - known))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(spareCores())
	for from := known; from < len(marks); from += chunk {
		group.Go(fault.Caught(func() error {
			return log.Each(ctx, from+1, min(chunk, len(marks)-from), func(e run.Event) { marks[e.Number-1] = markOf(e) })
		}))
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	const perMark = 96
	size := perMark * cap(marks)
	for _, m := range marks {
		size += len(m.ID) + len(m.Name)
	}
	v.views.outlines.Put(v.log.Version.Key, marks, size)
	return marks, nil
}
