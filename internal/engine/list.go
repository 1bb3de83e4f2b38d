package engine

import (
	"context"
	"slices"
	"strings"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/store"
	"github.com/retake/retake/internal/wire"
)

// A Listing is one page of runs.
type Listing struct {
	Runs []Listed
	// Total counts the runs that the filter chooses, and Stored all in the store.
	Total, Stored int
	// Next is the offset of the next page, or 0.
	Next int
	// Unread counts the runs that a search may have missed, because their text
	// is not yet indexed. It is 0 without a search.
	Unread int
	// Models has every run's model, sorted. It must not be changed.
	Models []string
}

// A Listed is a run in a list. What its Metadata refers to must not be changed.
type Listed struct {
	Metadata run.Metadata
	// Depth counts the bases above the run.
	Depth int
	// Context marks a run that is on the page only as the base of another.
	Context bool
	// Hit is set for a run that a search chose.
	Hit *Hit
}

// A Hit is a run's first match.
type Hit struct {
	Event                int
	EventID              string
	Before, Match, After string
}

// List returns all the runs that f chooses, newest first.
func (e *Engine) List(ctx context.Context, f Filter) ([]run.Metadata, error) {
	roll, err := e.catalog.Roll(ctx)
	if err != nil {
		return nil, err
	}
	chosen, err := e.choose(ctx, roll, f)
	runs := make([]run.Metadata, len(chosen))
	for i, at := range chosen {
		runs[i] = roll.Runs[at].Metadata
	}
	return runs, err
}

func (e *Engine) choose(ctx context.Context, roll *store.Roll, f Filter) (chosen []int, err error) {
	for i, r := range roll.Runs {
		found := f.admits(&r.Metadata)
		if found && f.Search != "" {
			if found, err = e.mentions(ctx, r.Metadata, strings.ToLower(f.Search)); err != nil {
				return nil, err
			}
		}
		if found {
			chosen = append(chosen, i)
		}
	}
	return chosen, nil
}

// Browse returns one page of runs.
func (e *Engine) Browse(ctx context.Context, f Filter, offset, limit int) (Listing, error) {
	all, err := e.forest(ctx)
	if err != nil {
		return Listing{}, err
	}
	chosen, err := e.choose(ctx, all.Roll, f)
	l := Listing{Total: len(chosen), Stored: len(all.Runs), Models: all.models}
	if offset = max(offset, 0); limit > 0 && limit < l.Total-offset {
		l.Next = offset + limit
	}
	for _, r := range all.page(chosen, offset, limit) {
		l.Runs = append(l.Runs, Listed{Metadata: all.Runs[r.run].Metadata, Depth: r.depth, Context: r.context})
	}
	return l, err
}

// Forks returns the direct forks of the run with exactly this id, oldest first.
func (e *Engine) Forks(ctx context.Context, id string) ([]run.Metadata, error) {
	all, err := e.forest(ctx)
	if err != nil {
		return nil, err
	}
	var forks []run.Metadata
	for i, base := range slices.Backward(all.bases) {
		if base != none && all.Runs[base].Metadata.ID == id {
			forks = append(forks, all.Runs[i].Metadata)
		}
	}
	return forks, nil
}

// Find returns the numbers of a run's events that hold text.
func (e *Engine) Find(ctx context.Context, id, text string) ([]int, error) {
	events, err := e.store.Events(ctx, id)
	var numbers []int
	for _, event := range events {
		if data, _ := store.EncodeEvent(event); strings.Contains(strings.ToLower(string(data)), strings.ToLower(text)) {
			numbers = append(numbers, event.Number)
		}
	}
	return numbers, err
}

// KeepIndexed keeps the list of runs ready, until ctx ends.
func (e *Engine) KeepIndexed(ctx context.Context, warn func(string)) {
	if _, err := e.forest(ctx); err != nil && ctx.Err() == nil {
		warn(err.Error())
	}
	<-ctx.Done()
}

func (e *Engine) mentions(ctx context.Context, m run.Metadata, text string) (bool, error) {
	found := false
	look := func(s string) { found = found || strings.Contains(strings.ToLower(s), text) }
	look(m.ID)
	if m.Command != nil {
		look(strings.Join(m.Command.Args, " "))
	}
	events, err := e.store.Events(ctx, m.ID)
	if err != nil {
		return false, err
	}
	source, scanner := e.store.Reader(), wire.NewScanner(&wire.Mask{})
	for i := 0; i < len(events) && !found; i++ {
		switch event := events[i]; {
		case event.Exchange != nil:
			body, err := source.Blob(ctx, event.Exchange.Request)
			if err != nil {
				return false, err
			}
			scanner.Scan(event.Exchange.Format, body).NewText(look)
			reply := wire.ReadResponse(event.Exchange)
			look(reply.Error)
			for _, block := range reply.Content {
				look(block.Text + block.Thinking)
			}
		case event.Tool != nil:
			look(event.Tool.Name + "\n" + string(run.Canonical(event.Tool.Arguments)) + "\n" + event.Tool.Result.Text())
		case event.Decision != nil:
			look(event.Decision.Label + "\n" + event.Decision.Decision + "\n" + event.Decision.Reasoning)
		}
	}
	return found, nil
}
