//go:build unix

package bench

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/retake/retake/internal/agent"
	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/session"
	"github.com/retake/retake/internal/store/sqlite"
	"github.com/retake/retake/internal/tape"
	"github.com/retake/retake/internal/wire"
)

const (
	builtInTurns = 200
	storeVar     = "RETAKE_BENCH_STORE"
)

// BenchmarkBuiltIn replays and forks a run of the built-in loop, whose scripted
// model reads 2 KB of source in each of 200 turns. Times include opening the
// store and loading the run, and are set against SHA-256 over the run's requests.
func BenchmarkBuiltIn(b *testing.B) {
	ctx, dir := b.Context(), b.TempDir()
	var texts []string
	for piece := range goSource() {
		if texts = append(texts, piece.text); len(texts) == builtInTurns {
			break
		}
	}
	h := openHost(b, dir)
	outcome, err := h.RecordProgram(ctx, run.Metadata{Agent: &run.Agent{}}, session.Spec{Name: "base"}, reader(b, texts, nil))
	check(b, err)
	check(b, outcome.Failure)
	_, events := loadBase(b, h)
	var requests [][]byte
	total, source := 0, h.Store.Reader()
	for _, e := range events {
		if e.Exchange != nil {
			request, err := source.Blob(ctx, e.Exchange.Request)
			check(b, err)
			requests, total = append(requests, request), total+len(request)
		}
	}
	check(b, h.Store.Close())

	size := folderSize(b, dir)
	var hashing, replaying, forking []time.Duration
	for round := range 7 {
		start := time.Now()
		for _, request := range requests {
			sha256.Sum256(request)
		}
		hashing = append(hashing, time.Since(start))
		start = time.Now()
		replayBase(b, dir)
		replaying = append(replaying, time.Since(start))
		forking = append(forking, forkBase(b, dir))
		if round == 0 {
			b.ReportMetric(100*float64(folderSize(b, dir)-size)/float64(size), "fork-growth-%")
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(total)/1e6, "requests-MB")
	b.ReportMetric(median(replaying)/1e6, "replay-ms")
	b.ReportMetric(median(replaying)/median(hashing), "replay-×sha256")
	b.ReportMetric(median(forking)/median(hashing), "fork-×sha256")

	// Memory is the peak of a process that does nothing but the replay. A child's
	// peak starts from its parent's, so a shell stands between them.
	child := exec.CommandContext(ctx, "sh", "-c", `"$0" -test.run '^$' -test.bench '^BenchmarkReplayAlone$' -test.benchtime 1x; exit`, os.Args[0])
	child.Env = append(os.Environ(), storeVar+"="+dir)
	out, err := child.Output()
	check(b, err)
	var peak float64
	_, after, _ := bytes.Cut(out, []byte("peak "))
	_, err = fmt.Sscan(string(after), &peak)
	check(b, err)
	b.ReportMetric(peak/1e6, "replay-peak-MB")
}

// BenchmarkReplayAlone is the process whose memory BenchmarkBuiltIn measures.
func BenchmarkReplayAlone(b *testing.B) {
	dir := os.Getenv(storeVar)
	if dir == "" {
		b.Skip("only BenchmarkBuiltIn starts this")
	}
	replayBase(b, dir)
	var usage syscall.Rusage
	check(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	if runtime.GOOS != "darwin" { // which counts bytes, where the others count KiB
		usage.Maxrss *= 1024
	}
	fmt.Println("peak", usage.Maxrss)
}

// reader returns an agent that reads each of the texts. onCall, if set, is told of each live model call.
func reader(b *testing.B, texts []string, onCall func()) session.Program {
	type input struct {
		Part int `json:"part"`
	}
	read, err := agent.NewTool("read", "Read a part of the source.", func(_ context.Context, in input) (string, error) { return texts[in.Part], nil })
	check(b, err)
	script := agent.Scripted(func(r wire.Request) []wire.Block {
		if onCall != nil {
			onCall()
		}
		if part := len(r.Messages) / 2; part < builtInTurns {
			return []wire.Block{{Type: wire.BlockToolUse, Name: "read", Input: json.RawMessage(`{"part":` + strconv.Itoa(part) + `}`)}}
		}
		return []wire.Block{{Type: wire.BlockText, Text: "Done."}}
	})
	return func(ctx context.Context, t *tape.Tape) (string, error) {
		loop := agent.Loop{
			Tape: t, Model: run.Model{Format: run.FormatMessages, Name: run.ScriptedName}, Tools: []agent.Tool{read},
			Connect: func(run.Model) agent.Connection { return script }, MaxSteps: builtInTurns + 1,
		}
		return loop.Run(ctx, []wire.Message{{Role: wire.RoleUser, Content: []wire.Block{{Type: wire.BlockText, Text: "Read it all."}}}})
	}
}

func openHost(b *testing.B, dir string) session.Host {
	h, err := session.OpenHost(b.Context(), dir, nil, dir, sqlite.Open)
	check(b, err)
	return h
}

func loadBase(b *testing.B, h session.Host) (run.Metadata, []run.Event) {
	m, err := h.Store.Run(b.Context(), "base")
	check(b, err)
	events, err := h.Store.Events(b.Context(), "base")
	check(b, err)
	return m, events
}

func replayBase(b *testing.B, dir string) {
	h := openHost(b, dir)
	defer h.Store.Close()
	m, events := loadBase(b, h)
	outcome, err := h.ReplayProgram(b.Context(), m, events, session.Spec{}, reader(b, nil, func() { b.Error("a replay called the model") }))
	check(b, err)
	if outcome.Matched != 2*builtInTurns+1 || outcome.Divergence != nil {
		b.Fatalf("the replay ended as %+v", outcome.Report)
	}
}

// forkBase edits the last tool result, and returns how long it took to reach the model.
func forkBase(b *testing.B, dir string) (reached time.Duration) {
	start := time.Now()
	h := openHost(b, dir)
	defer h.Store.Close()
	m, events := loadBase(b, h)
	at, edit := events[len(events)-2], run.Edit{Output: new("edited")}
	script, err := session.Branch(m, events, at.Number, edit)
	check(b, err)
	outcome, err := h.ForkProgram(b.Context(), session.Forked(m, at, edit), script, nil, session.Spec{}, reader(b, nil, func() { reached = time.Since(start) }))
	check(b, err)
	if outcome.Answer != "Done." || reached == 0 {
		b.Fatalf("the fork ended as %+v", outcome)
	}
	return reached
}
