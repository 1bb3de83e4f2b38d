package retake_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/retake/retake"
	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/store/sqlite"
)

// TestMain keeps the real environment's keys, addresses and recorder out of tests and examples.
func TestMain(m *testing.M) {
	for _, pair := range os.Environ() {
		name, _, _ := strings.Cut(pair, "=")
		if prefix, _, _ := strings.Cut(name, "_"); prefix == "ANTHROPIC" || prefix == "OPENAI" || prefix == "RETAKE" || prefix == "RUNSPACE" {
			os.Unsetenv(name)
		}
	}
	m.Run()
}

type program = func(context.Context) error

// A shelf is a store of one test's own.
type shelf struct {
	t   *testing.T
	dir string
}

func newShelf(t *testing.T) shelf { return shelf{t, t.TempDir()} }

func (s shelf) as(name string) retake.Options { return retake.Options{Store: s.dir, Name: name} }

func (s shelf) record(p program) {
	s.t.Helper()
	r, err := retake.Record(s.t.Context(), s.as("base"), p)
	if err != nil || r != (retake.Result{Run: "base"}) {
		s.t.Fatalf("record: %+v, %v", r, err)
	}
}

func (s shelf) replay(id string, p program) {
	s.t.Helper()
	r, err := retake.Replay(s.t.Context(), id, s.as(""), p)
	if err != nil || r != (retake.Result{Run: id, Verdict: "identical"}) {
		s.t.Fatalf("replay: %+v, %v", r, err)
	}
}

func (s shelf) fork(name string, edit retake.Edit, p program) {
	s.t.Helper()
	r, err := retake.Fork(s.t.Context(), "base", edit, s.as(name), p)
	if err != nil || r != (retake.Result{Run: name, Verdict: "identical"}) {
		s.t.Fatalf("fork: %+v, %v", r, err)
	}
}

// timeline names a run's events, with a star on a nested one, or gives the store's error.
func (s shelf) timeline(id string) string {
	s.t.Helper()
	store, err := sqlite.Open(s.t.Context(), s.dir)
	if err != nil {
		s.t.Fatal(err)
	}
	defer store.Close()
	if _, err := store.Resolve(s.t.Context(), id); err != nil {
		return "no run"
	}
	events, err := store.Events(s.t.Context(), id)
	if err != nil {
		s.t.Fatal(err)
	}
	var names []string
	for _, e := range events {
		name := string(e.Type)
		switch {
		case e.Nested:
			name += "*"
		case e.Type == run.TypeToolCall:
			name = e.Tool.Name
		}
		names = append(names, name)
	}
	return strings.Join(names, " ")
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}

func says(t *testing.T, err error, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("want an error with %q, got: %v", text, err)
		}
	}
}

type item struct {
	SKU string `json:"sku"`
}

type level struct {
	Stock  int `json:"stock"`
	Extra  any `json:"extra,omitempty"`
	hidden bool
}

func stockTool(runs *atomic.Int32) *retake.Func[item, level] {
	return retake.NewTool("stock", "Counts an item.", func(_ context.Context, in item) (level, error) {
		if runs.Add(1); in.SKU == "" {
			return level{Stock: 1}, fmt.Errorf("no \xff sku: %w", os.ErrNotExist)
		}
		return level{Stock: 7, Extra: 2, hidden: true}, nil
	})
}

func TestCodeCannotTellAReplayFromTheRun(t *testing.T) {
	var runs atomic.Int32
	var seen string
	stock, s := stockTool(&runs), newShelf(t)
	unfit := retake.NewTool("unfit", "", func(context.Context, map[string]int) (func(), error) { return func() {}, nil })
	p := func(ctx context.Context) error {
		good, err := stock.Call(ctx, item{"<a>"})
		bad, failure := stock.Call(ctx, item{})
		_, unencoded := unfit.Call(ctx, nil)
		says(t, unencoded, `the result of tool "unfit"`)
		choice, _ := retake.Decide(ctx, "ship\xff", "next", "in stock", "wait")
		seen = fmt.Sprintf("%+v %T %+v %v %v %s|%v %s %d", good, good.Extra, bad, failure, errors.Is(failure, os.ErrNotExist), choice,
			retake.Now(ctx), retake.UUID(ctx), retake.IntN(ctx, 1<<30))
		return err
	}
	const fixed = "{Stock:7 Extra:2 hidden:false} float64 {Stock:0 Extra:<nil> hidden:false} no \ufffd sku: file does not exist false ship\ufffd|"
	s.record(p)
	first := seen
	s.replay("base", p)
	equal(t, "the replay", seen, first)
	equal(t, "runs", runs.Load(), 2)
	equal(t, "events", s.timeline("base"), "stock stock unfit decision runtime runtime runtime")

	equal(t, "with no run", p(t.Context()), nil)
	if !strings.HasPrefix(first, fixed) || !strings.HasPrefix(seen, fixed) || seen == first {
		t.Errorf("recorded: %s\nwith no run: %s", first, seen)
	}
}

func editedTo[Out any](t *testing.T, output string) string {
	var seen string
	tool := retake.NewTool("t", "", func(context.Context, struct{}) (out Out, _ error) { return out, nil })
	p := func(ctx context.Context) error {
		out, err := tool.Call(ctx, struct{}{})
		seen = fmt.Sprintf("%+v %v", out, err)
		return nil
	}
	s := newShelf(t)
	s.record(p)
	s.fork("fork", retake.Edit{At: 1, Output: &output}, p)
	forked := seen
	s.replay("fork", p)
	equal(t, "the fork's replay", seen, forked)
	return seen
}

func TestAnEditedOutputReachesTheCode(t *testing.T) {
	equal(t, "struct", editedTo[item](t, `{"sku": "b"}`), "{SKU:b} <nil>")
	equal(t, "number", editedTo[int](t, `3`), "3 <nil>")
	equal(t, "string", editedTo[string](t, `"3"`), `"3" <nil>`)
	equal(t, "any", editedTo[any](t, `plain words`), "plain words <nil>")
	equal(t, "time", editedTo[time.Time](t, `2031-02-03T04:05:06Z`), "2031-02-03 04:05:06 +0000 UTC <nil>")
	for _, output := range []string{`none left`, `{"sku": 1}`} {
		says(t, errors.New(editedTo[item](t, output)), `{SKU:} retake: call tool "t": the edited output is not JSON that fits retake_test.item`)
	}
}

func TestDivergence(t *testing.T) {
	var runs atomic.Int32
	stock, s := stockTool(&runs), newShelf(t)
	asking := func(sku string, more program) program {
		return func(ctx context.Context) error {
			_, _ = stock.Call(ctx, item{sku}) // the verdict must not rest on the program's care
			return more(ctx)
		}
	}
	nothing := func(context.Context) error { return nil }
	clock := func(ctx context.Context) error { retake.Now(ctx); return nil }
	s.record(asking("red kettle", nothing))
	for want, p := range map[string]program{
		`event 1: what the program asked for differs from the recording: the tool stock
  arguments.sku: [-red-]{+\x1bblue+} kettle`: asking("\x1bblue kettle", nothing),
		"event 2: the program asked for more than was recorded: a value of kind now": asking("red kettle", clock),
		"event 1: the program ended before it came to this event: gave up":           func(context.Context) error { return errors.New("gave up") },
	} {
		r, err := retake.Replay(t.Context(), "last", s.as(""), p)
		equal(t, "result", r, retake.Result{Run: "base", Verdict: "diverged"})
		equal(t, "error", fmt.Sprint(err), `retake: diverged from run "base" at `+want)
	}

	r, err := retake.Fork(t.Context(), "base", retake.Edit{At: 1, Error: new("down")}, s.as("fork"), func(ctx context.Context) error {
		retake.UUID(ctx)
		return asking("red kettle", nothing)(ctx)
	})
	equal(t, "result", r, retake.Result{Verdict: "diverged"})
	says(t, err, "random_uuid")
	equal(t, "stored", s.timeline("fork"), "no run")
	equal(t, "runs", runs.Load(), 1)
}

func TestCancellation(t *testing.T) {
	wait := retake.NewTool("wait", "", func(ctx context.Context, _ struct{}) (int, error) {
		<-ctx.Done()
		return 0, ctx.Err()
	})
	p := func(ctx context.Context) error {
		timed, stop := context.WithTimeout(ctx, time.Millisecond)
		defer stop()
		_, err := wait.Call(timed, struct{}{})
		says(t, err, "deadline exceeded")
		cancelled, cancel := context.WithCancel(ctx)
		cancel()
		_, err = wait.Call(cancelled, struct{}{})
		equal(t, "cancelled", errors.Is(err, context.Canceled), true)
		retake.Now(cancelled)
		return nil
	}
	s := newShelf(t)
	s.record(p)
	equal(t, "events", s.timeline("base"), "wait runtime")
	s.replay("base", p)
}

func TestParallelToolsReplayInAnyOrder(t *testing.T) {
	const n = 8
	var begun sync.WaitGroup
	begun.Add(n)
	id := retake.NewTool("id", "", func(ctx context.Context, _ map[string]int) (string, error) {
		begun.Done()
		begun.Wait()
		return retake.UUID(ctx), nil
	})
	var got [n]string
	s := newShelf(t)
	p := func(ctx context.Context) error {
		var all sync.WaitGroup
		for i := range n {
			all.Go(func() { got[i], _ = id.Call(ctx, map[string]int{"i": i}) })
		}
		all.Wait()
		return nil
	}
	s.record(p)
	first := got
	s.replay("base", p)
	equal(t, "ids", got, first)
	equal(t, "events", s.timeline("base")+" ", strings.Repeat("id ", n))
}

func TestBadInput(t *testing.T) {
	s, failure := newShelf(t), errors.New("out of stock")
	p := func(ctx context.Context) error { retake.Now(ctx); return failure }
	r, err := retake.Record(t.Context(), s.as("base"), p)
	equal(t, "a failed run is kept, with its error", r.Run == "base" && errors.Is(err, failure), true)
	r, err = retake.Replay(t.Context(), "base", s.as(""), p)
	equal(t, "and replays", r.Verdict == "identical" && errors.Is(err, failure), true)

	_, err = retake.Record(t.Context(), s.as("base"), p)
	says(t, err, "retake rm base")
	_, err = retake.Replay(t.Context(), "other", s.as(""), p)
	says(t, err, `"other"`)
	_, err = retake.Fork(t.Context(), "base", retake.Edit{Output: new("")}, s.as(""), p)
	says(t, err, "Edit.At is a number from 1 to 1")
	_, err = retake.Fork(t.Context(), "base", retake.Edit{At: 1, Output: new(""), Model: "gpt-5.2"}, s.as(""), p)
	says(t, err, "event 1 is of type runtime")
	_, err = retake.NewTool("double", "", func(_ context.Context, n int) (int, error) { return 2 * n, nil }).Call(t.Context(), 1)
	says(t, err, `tool "double"`, "a struct or a map, not int")
	says(t, panicOf(func() { retake.IntN(t.Context(), 0) }), "above 0")
}

func panicOf(f func()) (err error) {
	defer func() { err = fmt.Errorf("%v", recover()) }()
	f()
	return nil
}

func TestARecorderThatIsGoneIsAnError(t *testing.T) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := &http.Server{Handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })}
	go func() { _ = server.Serve(l) }()
	defer server.Close()
	t.Setenv("RETAKE_URL", "http://"+l.Addr().String())

	const gone = "no recorder answers at RETAKE_URL"
	var runs atomic.Int32
	_, err = stockTool(&runs).Call(t.Context(), item{"a"})
	says(t, err, gone)
	equal(t, "runs", runs.Load(), 0)
	_, err = retake.Decide(t.Context(), "ship", "next", "")
	says(t, err, gone)
	says(t, panicOf(func() { retake.Now(t.Context()) }), gone)
}

func TestAProgramLinksNoFrontEnd(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", ".").Output()
	if err != nil || !strings.Contains(string(out), "internal/tape") {
		t.Fatalf("go list: %v\n%s", err, out)
	}
	for _, name := range []string{"cobra", "lipgloss", "internal/engine", "internal/cli"} {
		equal(t, "links "+name, strings.Contains(string(out), name), false)
	}
}
