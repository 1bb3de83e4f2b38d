package bench

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/store"
	"github.com/retake/retake/internal/store/sqlite"
)

// compactEvery is the number of turns after which a long run's agent sums up its context.
const compactEvery = 200

// A longRun describes a fictional recording of an agent that reads Go's source,
// 2 KB a turn, through the Anthropic Messages API. Odd events are model calls and
// even ones tool calls, except that a last even one is a decision. The folder
// changes every fifth turn.
type longRun struct {
	id     string
	events int
	// Runs with different topics read different files.
	topic int
	// hugeAt, if not 0, numbers a tool call whose result has 10 MB.
	hugeAt int

	// base and at make it a fork with an edited result at that tool call. It then
	// reads what its base did, but finds every third file changed, and makes a
	// detour every fiftieth turn.
	base *longRun
	at   int
}

// fork describes a fork of r, as long as r, at an even event before the last.
func (r longRun) fork(id string, at int) longRun {
	f := r
	f.id, f.base, f.at = id, &r, at
	return f
}

// writeLongRuns adds runs to the store in dir, making it if need be. A base must
// come before its forks. 10,000 events take a few seconds.
func writeLongRuns(t testing.TB, dir string, runs ...longRun) {
	t.Helper()
	s, err := sqlite.Open(t.Context(), dir)
	check(t, err)
	for _, r := range runs {
		r.write(t, s)
	}
	check(t, s.Close())
}

var sourcePieces = sync.OnceValue(func() []sourcePiece { return slices.Collect(goSource()) })

// reading returns what the agent reads in a turn, counted from 1.
func (r longRun) reading(turn int) sourcePiece {
	const detourEvery, perTopic = 50, 3571
	pieces, own := sourcePieces(), 0
	if r.base != nil {
		own = max(0, turn-r.at/2)
	}
	index := r.topic*perTopic + turn - own/detourEvery
	if own > 0 && own%detourEvery == 0 {
		index += perTopic / 2
	}
	piece := pieces[index%len(pieces)]
	if 2*turn == r.hugeAt {
		var text strings.Builder
		for i := 0; text.Len() < 10<<20; i++ {
			text.WriteString(pieces[i%len(pieces)].text)
		}
		piece.text = text.String()
	}
	switch {
	case 2*turn == r.at:
		piece.text = "The file is empty."
	case own%3 == 2:
		piece.text = strings.Replace(piece.text, "return", "yield", 2) + "\n// Changed.\n"
	}
	return piece
}

func (r longRun) write(t testing.TB, s *store.Store) {
	ctx, out := t.Context(), newSizeRun(t, s, r.id)
	var shared []run.Event
	if r.base != nil {
		events, err := s.Events(ctx, r.base.id)
		check(t, err)
		shared = events[:r.at]
		edit, tool := run.Edit{Output: new(r.reading(r.at / 2).text)}, *shared[r.at-1].Tool
		tool.Result.Output, tool.Edited, shared[r.at-1].Tool = run.Quote(*edit.Output), true, &tool
		check(t, out.w.Append(ctx, nil, shared...))
		check(t, out.w.Update(ctx, func(m *run.Metadata) {
			m.BaseRunID, m.ForkPoint, m.Edit = r.base.id, &run.ForkPoint{EventID: shared[r.at-1].ID, Number: r.at}, &edit
			m.Edits = []run.AppliedEdit{{Edit: edit, At: r.at, Shared: r.at, Snapshot: shared[r.at-1].Snapshot}}
		}))
		out.events, out.snapshot = r.at, shared[r.at-1].Snapshot
	}

	history, start := []byte(opening), run.Hash{}
	var call *run.ToolCall
	for turn := 1; 2*turn-1 <= r.events; turn++ {
		piece, id := r.reading(turn), "toolu_01"+providerID(out.random)
		if 2*turn <= r.at {
			id, start = shared[2*turn-1].Tool.CallID, shared[0].Snapshot
		}
		if 2*turn > r.at {
			out.turn(slices.Concat(history, []byte(closing)), toolUseReply(out.random, id, piece, len(history)), call)
			start = cmp.Or(start, out.snapshot)
			call = &run.ToolCall{Name: "read_file", CallID: id, Caller: out.caller, Arguments: piece.arguments(), Result: run.Result{Output: run.Quote(piece.text)}}
		}
		if turn%compactEvery == 0 {
			history = fmt.Appendf([]byte(opening), `},{"type":"text","text":"So far %d files were read, and none had a fault."`, turn)
		}
		history = appendTurn(history, id, piece)
	}
	if out.events < r.events {
		e := out.event(run.TypeDecision, 1)
		e.Decision = &run.Decision{Label: "verdict", Decision: "approve", Reasoning: "No file had a fault."}
		check(t, out.w.Append(ctx, nil, e))
	}
	check(t, out.w.Update(ctx, func(m *run.Metadata) {
		m.Status, m.Goal, m.StartSnapshot, m.EndSnapshot = run.StatusOK, "Review the standard library (fictional).", start, out.snapshot
	}))
	check(t, out.w.Close(ctx))
}

// messageList returns a fictional file for import: one Chat Completions
// conversation that is never compacted, with 200 bytes in each tool result.
func messageList(events, topic int) []byte {
	list := []byte(`[{"role":"user","content":"Review the standard library (fictional)."}`)
	for turn := 1; 2*turn <= events; turn++ {
		piece := longRun{topic: topic}.reading(turn)
		list = fmt.Appendf(list, `,{"role":"assistant","tool_calls":[{"id":"call_%d","type":"function","function":{"name":"read_file","arguments":%s}}]},`+
			`{"role":"tool","tool_call_id":"call_%[1]d","content":%[3]s}`, turn, run.Quote(string(piece.arguments())), run.Quote(piece.text[:200]))
	}
	return append(list, ']')
}

// jsonRun returns a fictional file for import: a JSON run whose requests each hold only the last result.
func jsonRun(events, topic int) []byte {
	var list []string
	last := run.Quote("Review the standard library (fictional).")
	for turn := 1; 2*turn <= events; turn++ {
		piece := longRun{topic: topic}.reading(turn)
		list = append(list, fmt.Sprintf(`{"type":"llm_call","id":"evt_%d","timestamp":%[1]d000,`+
			`"request":{"model":"scripted","system":"You review Go code.","messages":[{"role":"user","content":%s}]},`+
			`"response":{"content":%s,"stop_reason":"tool_use","usage":{"input_tokens":600,"output_tokens":70}}}`,
			2*turn-1, last, toolUse(fmt.Sprint("call_", turn), piece)))
		last = run.Quote(piece.text)
		list = append(list, fmt.Sprintf(`{"type":"tool_call","id":"evt_%d","timestamp":%[1]d000,"tool":"read_file","arguments":%s,"result":{"output":%s}}`,
			2*turn, piece.arguments(), last))
	}
	return fmt.Appendf(nil, `{"metadata":{"id":"review"},"events":[%s]}`, strings.Join(list, ","))
}
