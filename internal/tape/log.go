package tape

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/wire"
)

// A Source gives the bodies of recorded requests.
type Source interface {
	Blob(context.Context, run.Hash) ([]byte, error)
}

// A log is a script, indexed for matching.
type log struct {
	script  Script
	source  Source
	entries []*entry
	// eras groups the entries by the model and system prompt that edits had put in force.
	eras []*era
	// current is what the script's last edit leaves in force.
	current settings
	// unplayed counts the entries not yet asked for and the results not yet sent.
	unplayed int

	// later holds the requests that a fork's base made after the shared start,
	// each with the number of the first event that made it.
	later map[lookup]int
}

// settings are the parts of edits that go on applying to every request.
type settings struct {
	model  string
	system *string
}

type era struct {
	settings
	unused map[lookup][]*entry
}

// A lookup is all of a request that must be equal for a match.
type lookup struct {
	route
	outline run.Hash
}

type route struct {
	provider     run.Provider
	method, path string
}

// An entry is a recorded exchange.
type entry struct {
	event   run.Event
	era     *era
	results run.Hash
	reply   wire.Response
	// calls has an element for each call that the reply asks of the agent: nil if
	// its event is not in the script.
	calls []*recordedCall
	used  bool
}

// A recordedCall is a tool_call event that the script holds.
type recordedCall struct {
	event run.Event
	// result is what the next request carried, if there was one.
	result *wire.ResultRef
}

func (s settings) with(e run.Edit) settings {
	if e.Model != "" {
		s.model = e.Model
	}
	if e.System != nil {
		s.system = e.System
	}
	return s
}

func (s settings) apply(b *wire.Body) *wire.Body {
	if s.model != "" {
		b = b.WithModel(s.model)
	}
	if s.system != nil {
		b = b.WithSystem(*s.system)
	}
	return b
}

func routeOf(x *run.Exchange) route { return route{x.Provider, x.Method, x.Path} }

// readLog reads each request once, in order, which also tells how each tool
// result stood on the wire.
func readLog(ctx context.Context, s Script, src Source, scanner *wire.Scanner, fork bool) (*log, error) {
	l := &log{script: s, source: src, later: map[lookup]int{}, eras: []*era{{unused: map[lookup][]*entry{}}}}
	rounds := map[string][]*recordedCall{}
	for _, e := range s.Events {
		if e.Tool != nil && !e.Tool.Server {
			rounds[e.Tool.Caller] = append(rounds[e.Tool.Caller], &recordedCall{event: e})
			if !e.Tool.Unanswered {
				l.unplayed++
			}
		}
	}
	var asRecorded ledger
	edits := s.Edits
	if fork { // the base's requests know nothing of the fork's own edit
		edits = edits[:len(edits)-1]
	}
	for _, e := range slices.Concat(s.Events, s.later) {
		if e.Exchange == nil {
			continue
		}
		for ; len(edits) > 0 && edits[0].Shared < e.Number; edits = edits[1:] {
			if next := l.latest().with(edits[0].Edit); next != l.latest().settings {
				l.eras = append(l.eras, &era{next, map[lookup][]*entry{}})
			}
		}
		body, err := l.request(ctx, e, scanner)
		if err != nil {
			return nil, err
		}
		links := asRecorded.resolve(body)
		for _, k := range asRecorded.settle(links) {
			if k.call.recorded != nil {
				k.call.recorded.result = k.result
			}
		}
		key := body.Key()
		at := lookup{routeOf(e.Exchange), key.Outline}
		if e.Number > len(s.Events) {
			if l.later[at] == 0 {
				l.later[at] = e.Number
			}
			continue
		}
		en := &entry{event: e, era: l.latest(), results: key.Results, reply: wire.ReadResponse(e.Exchange)}
		en.calls = pairRound(en.reply.Calls, rounds[e.ID])
		en.enter(&asRecorded, originOf(body, links))
		en.era.unused[at] = append(en.era.unused[at], en)
		l.entries = append(l.entries, en)
		l.unplayed++
	}
	for _, e := range s.Edits {
		l.current = l.current.with(e.Edit)
	}
	return l, nil
}

func (l *log) latest() *era { return l.eras[len(l.eras)-1] }

func (l *log) request(ctx context.Context, e run.Event, scanner *wire.Scanner) (*wire.Body, error) {
	raw, err := l.source.Blob(ctx, e.Exchange.Request)
	if err != nil {
		return nil, fmt.Errorf("read the request of event %d: %w", e.Number, err)
	}
	return scanner.Scan(e.Exchange.Format, raw), nil
}

// pairRound gives each call that a reply asks of the agent its event.
func pairRound(asked []run.ToolCall, round []*recordedCall) []*recordedCall {
	var paired []*recordedCall
	for _, tc := range asked {
		if tc.Server {
			continue
		}
		i := slices.IndexFunc(round, func(r *recordedCall) bool {
			got := r.event.Tool
			return got.CallID == tc.CallID && got.Name == tc.Name && run.SumJSON(got.Arguments) == run.SumJSON(tc.Arguments)
		})
		if i < 0 {
			paired = append(paired, nil)
			continue
		}
		paired = append(paired, round[i])
		round = slices.Delete(round, i, i+1)
	}
	return paired
}

// enter tells a ledger of the calls in the entry's reply.
func (en *entry) enter(l *ledger, o origin) {
	o.replyID = en.reply.ID
	for i, c := range l.add(en.reply.Calls, en.event, o) {
		c.recorded = en.calls[i]
	}
}

// longestPause returns the longest that the agent worked between two events of
// the shared start, and whether any of the base's exchanges overlapped.
func (l *log) longestPause() (pause time.Duration, parallel bool) {
	var ended int64
	for _, e := range slices.Concat(l.script.Events, l.script.later) {
		if e.Exchange == nil {
			continue
		}
		if ended > 0 && e.Number <= len(l.script.Events)+1 {
			pause = max(pause, time.Duration(e.Timestamp-ended)*time.Millisecond)
		}
		parallel = parallel || e.Timestamp < ended
		ended = max(ended, e.Timestamp+e.DurationMS)
	}
	return pause, parallel
}
