package engine

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/store"
)

// The causes of a failed look-up that callers tell apart, with errors.Is.
var (
	// ErrNotFound is that of an unknown run, event, snapshot or path.
	ErrNotFound = store.ErrNotFound
	// ErrAmbiguous is that of a prefix of several runs.
	ErrAmbiguous = store.ErrAmbiguous
)

// A notFoundError is ErrNotFound in other words.
type notFoundError struct{ error }

func (notFoundError) Is(target error) bool { return target == ErrNotFound }

// A View is a run as it stood when the View was made, and reads only what it is
// asked for. It is safe for concurrent use. What its methods return may be
// shared with other callers, and must not be changed.
type View struct {
	Metadata run.Metadata

	log   *store.Log
	views *viewCache
}

// View returns the run that ref names: an id, a unique prefix, or "last".
func (e *Engine) View(ctx context.Context, ref string) (*View, error) {
	log, err := e.views.reader.Open(ctx, ref)
	if err != nil {
		return nil, err
	}
	return &View{log.Metadata, log, e.views}, nil
}

// Events returns those of the events numbered from to from+count-1 that exist.
func (v *View) Events(ctx context.Context, from, count int) ([]run.Event, error) {
	events, err := v.log.Events(ctx, from, count)
	for _, e := range events {
		v.views.noteID(v.log, e.ID, e.Number)
	}
	return events, err
}

// Event returns the event that ref names, by number or id.
func (v *View) Event(ctx context.Context, ref string) (run.Event, error) {
	number, err := strconv.Atoi(ref)
	if err != nil || number < 1 || number > v.log.Len {
		if number, err = v.number(ctx, ref); err != nil {
			return run.Event{}, err
		}
	}
	if number == 0 {
		return run.Event{}, notFoundError{fmt.Errorf("run %q has %w", v.Metadata.ID, run.NoEvent(ref, v.log.Len))}
	}
	events, err := v.Events(ctx, number, 1)
	if err != nil {
		return run.Event{}, err
	}
	return events[0], nil
}

// number returns that of the event with this id, or 0.
func (v *View) number(ctx context.Context, id string) (int, error) {
	if number, ok := v.views.numbers.Get(eventKey{v.log.Version.Key, id}); ok && number <= v.log.Len {
		return number, nil
	}
	known, _ := v.views.outlines.Get(v.log.Version.Key)
	for i, mark := range known[:min(len(known), v.log.Len)] {
		if mark.ID == id {
			return i + 1, nil
		}
	}
	number, err := v.log.Number(ctx, id, len(known)+1)
	if number > 0 {
		v.views.noteID(v.log, id, number)
	}
	return number, err
}

// Caller returns the model call that asked for e, or the zero Event.
func (v *View) Caller(ctx context.Context, e run.Event) (run.Event, error) {
	return v.log.Caller(ctx, e)
}

// Request returns the body that an event sent, or nil if it is not an exchange.
func (v *View) Request(ctx context.Context, e run.Event) ([]byte, error) {
	if e.Exchange == nil {
		return nil, nil
	}
	body, err := v.views.reader.Blob(ctx, e.Exchange.Request)
	if err == nil && body == nil {
		body = []byte{}
	}
	return body, err
}

// Base returns the run that this one is a fork of, or nil if it is no fork or
// its base is gone.
func (v *View) Base(ctx context.Context) (*View, error) {
	if v.Metadata.BaseRunID == "" {
		return nil, nil
	}
	log, err := v.views.reader.OpenID(ctx, v.Metadata.BaseRunID)
	if errors.Is(err, ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	base, point := &View{log.Metadata, log, v.views}, v.Metadata.ForkPoint
	if point == nil {
		return base, nil
	}
	// A removed base's name may since have been given to another run.
	if events, err := base.Events(ctx, point.Number, 1); err != nil {
		return nil, err
	} else if len(events) == 1 && events[0].ID == point.EventID {
		return base, nil
	}
	if number, err := base.number(ctx, point.EventID); number == 0 {
		return nil, err
	}
	return base, nil
}
