package bench

import (
	"bytes"
	"fmt"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/retake/retake/internal/engine"
	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/store/sqlite"
)

// BenchmarkView logs what each step of opening a long run, or a comparison, takes
// on an engine that has just started. It reports the slowest of those that a page
// waits for, against reading the run whole.
func BenchmarkView(b *testing.B) {
	const events = 10_000
	dir := b.TempDir()
	long, huge := longRun{id: "long", events: events}, longRun{id: "huge", events: 200, hugeAt: 10}
	writeLongRuns(b, dir, long, long.fork("early", 10), long.fork("late", events-10),
		longRun{id: "other", events: events, topic: 1}, huge, huge.fork("cut", 10))
	e := openEngine(b, dir)
	for id, file := range map[string][]byte{
		"list": messageList(events-2, 0), "otherlist": messageList(events-2, 1), // the most that import takes
		"json": jsonRun(events, 0), "otherjson": jsonRun(events, 1),
	} {
		must(e.Import(b.Context(), id+".json", bytes.NewReader(file), id))(b)
	}
	check(b, e.Close())

	c := coldEngine{b, dir}
	load := c.time("load long whole", "long", func(e *engine.Engine, _ *engine.View) { must(e.Load(b.Context(), "long"))(b) })
	var slowest float64
	for _, id := range []string{"long", "json", "list"} {
		slowest = max(slowest, c.timeRun(id, 1, events/2-3, events-103))
	}
	c.timeRun("huge", 1, 99)
	for _, pair := range [][2]string{{"long", "early"}, {"long", "late"}, {"long", "other"}, {"json", "otherjson"}, {"list", "otherlist"}} {
		slowest = max(slowest, c.timePair(pair[0], pair[1]))
	}
	c.timePair("huge", "cut")
	b.ReportMetric(slowest/load, "x-load")
}

func openEngine(t testing.TB, dir string) *engine.Engine {
	t.Helper()
	return must(engine.Open(t.Context(), engine.Config{Dir: dir, Env: []string{"HOME=" + dir}, Store: dir, OpenStore: sqlite.Open}))(t)
}

// must gives a call's result to a test, which ends if the call failed.
func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		check(t, err)
		return value
	}
}

// A coldEngine opens a store anew for each measurement.
type coldEngine struct {
	b   *testing.B
	dir string
}

// time logs and returns the median time of viewing a run and then doing something.
func (c coldEngine) time(name, id string, do func(*engine.Engine, *engine.View)) float64 {
	var times []time.Duration
	for total := time.Duration(0); len(times) < 7 && total < 2*time.Second; total += times[len(times)-1] {
		e := openEngine(c.b, c.dir)
		runtime.GC()
		start := time.Now()
		do(e, must(e.View(c.b.Context(), id))(c.b))
		times = append(times, time.Since(start))
		check(c.b, e.Close())
	}
	fmt.Printf("%9.1f ms  %s\n", median(times)/1e6, name) // a benchmark's log is cut short
	return median(times)
}

// timeRun reads a run from each of some model calls on, and returns the slowest step.
func (c coldEngine) timeRun(id string, places ...int) (slowest float64) {
	b, ctx := c.b, c.b.Context()
	var last run.Event
	for _, n := range places {
		for _, step := range []struct {
			name string
			do   func(*engine.View)
		}{
			{"100 events", func(v *engine.View) { must(v.Events(ctx, n, 100))(b) }},
			{"request", func(v *engine.View) { must(v.Request(ctx, must(v.Event(ctx, strconv.Itoa(n+100)))(b)))(b) }},
			{"folder", func(v *engine.View) {
				last = must(v.Event(ctx, strconv.Itoa(n+99)))(b)
				must(v.Folder(ctx, last))(b)
			}},
		} {
			slowest = max(slowest, c.time(fmt.Sprintf("%s: %s near %d", id, step.name, n), id, func(_ *engine.Engine, v *engine.View) { step.do(v) }))
		}
	}
	c.time(id+": a late event by id", id, func(_ *engine.Engine, v *engine.View) { must(v.Event(ctx, last.ID))(b) })
	c.time(id+": outline", id, func(_ *engine.Engine, v *engine.View) { must(v.Outline(ctx))(b) })
	return slowest
}

// timePair aligns two runs whole, and returns the time of aligning them at once.
func (c coldEngine) timePair(x, y string) float64 {
	b, ctx := c.b, c.b.Context()
	align := func(whole bool) float64 {
		return c.time(fmt.Sprintf("%s and %s: base and align, whole=%t", x, y, whole), y, func(e *engine.Engine, v *engine.View) {
			must(v.Base(ctx))(b)
			must(e.Align(ctx, must(e.View(ctx, x))(b), v, whole))(b)
		})
	}
	align(true)
	return align(false)
}
