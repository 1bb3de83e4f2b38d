package tape

import (
	"cmp"
	"context"
	"slices"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/wire"
)

// A Report says how an agent kept to the log. For a fork, that is up to the edit.
type Report struct {
	// Matched of the log's Total exchanges were asked for.
	Matched, Total int
	Drift          []Drift
	// Divergence is nil if the agent kept to the log.
	Divergence *Divergence
}

// A Drift is a tool that ran again and gave another result.
type Drift struct {
	Event         int
	EventID, Tool string
	Recorded, Got run.Result
}

// Reason says in what way an agent left the log.
type Reason string

// The reasons for a divergence.
const (
	// Changed is a request that differs from the one recorded.
	Changed Reason = "changed"
	// Extra is a request for which the log has none left.
	Extra Reason = "extra"
	// Missing is an event that the agent ended without coming to.
	Missing Reason = "missing"
)

// A Divergence is where an agent first left the log.
type Divergence struct {
	Reason Reason
	// Event is the number of the recorded event, or one past the last for Extra.
	Event   int
	EventID string
	// Request is the method and path of the agent's request, if it made one.
	Request string
	// Recorded and Got are the nearest recorded request and the agent's.
	Recorded, Got []wire.Field
}

// A miss is a request that the log could not answer.
type miss struct {
	route route
	body  *wire.Body
	// early is set if a fork's base made this request later on.
	early bool
}

// noteMiss keeps the first miss, or the first that is not merely early.
func (t *Tape) noteMiss(r route, body *wire.Body, early bool) {
	if t.miss == nil || t.miss.early && !early {
		t.miss = &miss{r, body, early}
	}
}

func (t *Tape) report(ctx context.Context) (Report, error) {
	if t.log == nil {
		return Report{}, nil
	}
	unused := slices.DeleteFunc(slices.Clone(t.log.entries), func(en *entry) bool { return en.used })
	r := Report{Matched: len(t.log.entries) - len(unused), Total: len(t.log.entries), Drift: t.drift}
	slices.SortFunc(r.Drift, func(a, b Drift) int { return cmp.Compare(a.Event, b.Event) })

	var err error
	switch {
	case isClosed(t.live):
	case t.miss != nil && !t.miss.early:
		r.Divergence, err = t.explain(ctx, unused)
	case len(unused) > 0:
		r.Divergence = &Divergence{Reason: Missing, Event: unused[0].event.Number, EventID: unused[0].event.ID}
	case t.journal != nil:
		r.Divergence = &Divergence{Reason: Missing, Event: t.edits[len(t.edits)-1].At}
	}
	return r, err
}

// explain sets the miss against the nearest recorded request. It is called at
// the end, when parallel requests have taken theirs.
func (t *Tape) explain(ctx context.Context, unused []*entry) (*Divergence, error) {
	m := t.miss
	d := &Divergence{Reason: Changed, Request: m.route.method + " " + m.route.path}
	sameRoute := func(entries []*entry) []*entry {
		return slices.DeleteFunc(slices.Clone(entries), func(en *entry) bool { return routeOf(en.event.Exchange) != m.route })
	}
	candidates := sameRoute(unused)
	if len(candidates) == 0 {
		d.Reason, d.Event, candidates = Extra, len(t.log.script.Events)+1, sameRoute(t.log.entries)
		if len(unused) > 0 {
			d.Event = unused[0].event.Number
		}
	}
	var nearest *entry
	var recorded, got *wire.Body
	var least [2]int
	sent := map[*era]*wire.Body{}
	for _, en := range candidates {
		body, err := t.log.request(ctx, en.event, t.scanner)
		if err != nil {
			return d, err
		}
		if sent[en.era] == nil {
			sent[en.era] = en.era.apply(m.body)
		}
		if far := distance(body, sent[en.era]); nearest == nil || slices.Compare(far[:], least[:]) < 0 {
			nearest, recorded, got, least = en, body, sent[en.era], far
		}
	}
	if nearest == nil {
		return d, nil
	}
	if d.Reason == Changed {
		d.Event, d.EventID = nearest.event.Number, nearest.event.ID
	}
	d.Recorded, d.Got = t.opts.Mask.Fields(recorded.Format, recorded.Raw), t.opts.Mask.Fields(got.Format, got.Raw)
	return d, nil
}

// distance counts the fields and messages that only one of two requests has
// and, to break ties, the bytes between what they start and end with in common.
func distance(a, b *wire.Body) [2]int {
	surplus := map[run.Hash]int{}
	for _, part := range a.Parts() {
		surplus[part]++
	}
	for _, part := range b.Parts() {
		surplus[part]--
	}
	parts := 0
	for _, n := range surplus {
		parts += max(n, -n)
	}
	x, y := a.Raw, b.Raw
	for len(x) > 0 && len(y) > 0 && x[0] == y[0] {
		x, y = x[1:], y[1:]
	}
	for len(x) > 0 && len(y) > 0 && x[len(x)-1] == y[len(y)-1] {
		x, y = x[:len(x)-1], y[:len(y)-1]
	}
	return [2]int{parts, len(x) + len(y)}
}
