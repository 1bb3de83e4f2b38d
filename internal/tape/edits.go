package tape

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/wire"
)

// How long a request that the shared start cannot answer waits for the edit,
// counted from when the log last answered one.
const (
	// strayPatience is for a request that the base never made.
	strayPatience = 2 * time.Second
	// earlyPatience is for one that the base made later: a parallel sub-agent is ahead.
	earlyPatience = time.Minute
	// pauseFactor times the agent's longest recorded pause is added where the
	// agent is known to work in parallel, since a slow tool may be running again.
	pauseFactor = 3
)

// reachWhile puts edits in force, oldest first, for as long as due says so.
// Once a fork's own is in force, the tape is live.
func (t *Tape) reachWhile(ctx context.Context, due func(run.AppliedEdit) bool) error {
	last := -1
	for i, e := range t.edits {
		if due(e) {
			last = i
		}
	}
	if last < 0 {
		return nil
	}
	for _, e := range t.edits[:last+1] {
		if t.opts.SetFolder == nil {
			break
		}
		// The agent's hanging up must not leave the folder half set.
		if err := t.opts.SetFolder(context.WithoutCancel(ctx), e); err != nil {
			return fmt.Errorf("set the folder to event %d: %w", e.At, err)
		}
	}
	if t.edits = t.edits[last+1:]; len(t.edits) == 0 && t.journal != nil {
		t.miss = nil
		close(t.live)
	}
	return nil
}

// reachAt puts in force the edits that take hold before the agent sees the reply of en.
func (t *Tape) reachAt(ctx context.Context, en *entry) error {
	events := t.log.script.Events
	end := en.event.Number
	for end < len(events) && events[end].Tool != nil && events[end].Tool.Server {
		end++
	}
	return t.reachWhile(ctx, func(e run.AppliedEdit) bool {
		return e.Shared < en.event.Number || e.Shared == end && len(e.Files) > 0
	})
}

// placeInBase returns the number of the event after a fork's shared start at
// which its base made this request, or 0.
func (t *Tape) placeInBase(r route, body *wire.Body) int {
	return t.log.later[lookup{r, t.log.latest().apply(body).Key().Outline}]
}

// reachesEdit reports whether a request that the shared start cannot answer is
// the one at which the fork goes live: it carries the edited event's result, or
// is the edited event's request, or nothing of the shared start is left.
func (t *Tape) reachesEdit(place int, links []link) bool {
	own, left := t.edits[len(t.edits)-1], t.log.unplayed
	carries := slices.ContainsFunc(links, func(k link) bool {
		if k.call == nil || k.call.recorded == nil || k.call.answered() {
			return false
		}
		left--
		return k.call.recorded.event.Number == own.At
	})
	return carries || place == own.At || left <= 0
}

// awaitEdit waits, with the lock released, until the fork is live or has
// diverged, or the request is withdrawn.
func (t *Tape) awaitEdit(ctx context.Context, early bool) {
	patience := strayPatience
	if early {
		patience = earlyPatience
	}
	if pause, parallel := t.log.longestPause(); early || parallel {
		patience += pauseFactor * pause
	}
	for ctx.Err() == nil && !isClosed(t.live) && !isClosed(t.diverged) {
		left := patience - time.Since(t.progress)
		if left <= 0 {
			t.diverge()
			return
		}
		t.mu.Unlock()
		select {
		case <-t.live:
		case <-t.diverged:
		case <-ctx.Done():
		case <-time.After(left):
		}
		t.mu.Lock()
	}
}

func (t *Tape) diverge() {
	if isClosed(t.diverged) {
		return
	}
	close(t.diverged)
	if t.opts.Diverged != nil {
		t.opts.Diverged()
	}
}
