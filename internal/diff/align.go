package diff

import (
	"context"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/snapshot"
)

// An entry is an event with the keys by which it is aligned.
type entry struct {
	*content
	// given is equal for like events with equal input, and empty if there is none.
	given string
	// whole is equal for events of equal content, settings apart.
	whole string
	// edited is set if an edit was made at this event.
	edited bool
}

// entries reads a run's events. A request that the other run has too is not
// loaded: its hash stands for its content.
func entries(ctx context.Context, src snapshot.Source, side, other Side) ([]*entry, error) {
	shared := make(map[run.Hash]bool)
	for _, e := range other.Events {
		if e.Exchange != nil {
			shared[e.Exchange.Request] = true
		}
	}
	out := make([]*entry, len(side.Events))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(min(runtime.GOMAXPROCS(0), maxReaders))
	for i, c := range contents(side.Events) {
		e := &entry{content: c, edited: isEdited(side.Metadata, c.event)}
		out[i] = e
		if !c.unread || shared[c.event.Exchange.Request] {
			e.setKeys()
			continue
		}
		group.Go(func() error {
			defer e.setKeys()
			return c.readRequest(ctx, src)
		})
	}
	return out, group.Wait()
}

// maxReaders bounds how many requests are in memory at once.
const maxReaders = 8

func isEdited(m run.Metadata, e *run.Event) bool {
	if e.Tool != nil && e.Tool.Edited || e.Decision != nil && e.Decision.Original != nil || m.ForkPoint != nil && m.ForkPoint.EventID == e.ID {
		return true
	}
	return slices.ContainsFunc(m.Edits, func(edit run.AppliedEdit) bool { return edit.At == e.Number })
}

func (e *entry) setKeys() {
	switch {
	case e.unread:
		e.given = digest(e.kind(), e.event.Exchange.Path, "blob", e.event.Exchange.Request.String())
	case e.input.text != "":
		e.given = digest(e.kind(), e.input.text)
	}
	texts := []string{e.kind(), e.given}
	for _, f := range e.output {
		texts = append(texts, f.text)
	}
	e.whole = digest(texts...)
}

// align calls visit for each row in order, with nil for a side that has no event there.
func align(a, b []*entry, visit func(x, y *entry)) {
	id := trustedID(a, b)
	n := sharedStart(a, b)
	for i := range n {
		visit(a[i], b[i])
	}
	pair(a[n:], b[n:], []func(*entry) string{
		func(e *entry) string { return both(id(e), e.whole) },
		func(e *entry) string { return e.whole },
		func(e *entry) string { return both(id(e), e.kind()) },
		func(e *entry) string { return e.given },
		func(e *entry) string { return both(e.kind(), e.asks) },
		func(e *entry) string { return e.kind() },
	}, visit)
}

func both(key, other string) string {
	if key == "" {
		return ""
	}
	return key + "\x00" + other
}

// sharedStart counts the opening events that stand against each other whatever
// follows: those with one id that are equal or were edited, and after them a
// model call that was put to another model or under another system prompt.
func sharedStart(a, b []*entry) int {
	n := 0
	for ; n < min(len(a), len(b)); n++ {
		x, y := a[n], b[n]
		if x.kind() != y.kind() {
			break
		}
		if x.event.ID == y.event.ID && (x.whole == y.whole || x.edited || y.edited) {
			continue
		}
		if x.isModelCall() && x.given == y.given && (x.model != y.model || x.system != y.system) {
			return n + 1
		}
		break
	}
	return n
}

// trustedID returns the key that aligns by id. Where every common id stands at
// one place in both runs, ids only count events (evt_1, evt_2), or mark a shared
// start. Following them would let one inserted step shift all the rest, so the
// key is then empty.
func trustedID(a, b []*entry) func(*entry) string {
	places := make(map[string]int, len(a))
	for i, e := range a {
		places[e.event.ID] = i
	}
	for j, e := range b {
		if i, ok := places[e.event.ID]; ok && i != j {
			return func(e *entry) string { return e.event.ID }
		}
	}
	return func(*entry) string { return "" }
}
