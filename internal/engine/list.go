package engine

import (
	"context"
	"strings"
	"time"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/wire"
)

// A Filter chooses runs. Its zero value chooses all.
type Filter struct {
	// Search is text, in any case, that the run's id, command or events must hold.
	Search string
	// Since and Until bound when the run was made; Until is not included.
	Since, Until time.Time
}

// List returns the runs that f chooses, newest first.
func (e *Engine) List(ctx context.Context, f Filter) ([]run.Metadata, error) {
	all, err := e.store.List(ctx)
	if err != nil {
		return nil, err
	}
	chosen := all[:0]
	for _, m := range all {
		if m.CreatedAt.Before(f.Since) || !f.Until.IsZero() && !m.CreatedAt.Before(f.Until) {
			continue
		}
		found := f.Search == ""
		if !found {
			if found, err = e.mentions(ctx, m, strings.ToLower(f.Search)); err != nil {
				return nil, err
			}
		}
		if found {
			chosen = append(chosen, m)
		}
	}
	return chosen, nil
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
