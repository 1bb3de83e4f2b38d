package search

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/store"
	"github.com/retake/retake/internal/store/sqlite"
	"github.com/retake/retake/internal/store/storetest"
)

// A process is one user of a store's folder. All its runs are fictional.
type process struct {
	*Index
	t   *testing.T
	ctx context.Context
	dir string
}

func start(t *testing.T, dir string) *process {
	t.Helper()
	s, err := sqlite.Open(t.Context(), dir)
	storetest.Check(t, err)
	p := &process{New(s, s.Catalog()), t, t.Context(), dir}
	t.Cleanup(p.stop)
	return p
}

func (p *process) stop() {
	storetest.Check(p.t, p.Close())
	storetest.Check(p.t, p.store.Close())
}

// A recording is a conversation whose every request repeats all that came before.
type recording struct {
	*store.Writer
	p        *process
	system   string
	messages []string
}

func (p *process) record(id string) *recording {
	p.t.Helper()
	w, err := p.store.Create(p.ctx, run.Metadata{ID: id, CreatedAt: time.Unix(1e9, 0)})
	storetest.Check(p.t, err)
	return &recording{Writer: w, p: p}
}

func (r *recording) add(body *store.Body, e run.Event) *recording {
	r.p.t.Helper()
	e.Number = r.Metadata().Totals.Events + 1
	e.ID, e.DurationMS = fmt.Sprint("e", e.Number), e.DurationMS+1
	storetest.Check(r.p.t, r.Append(r.p.ctx, body, e))
	return r
}

// call adds a model call whose request has one more message, with this JSON as its content.
func (r *recording) call(content, reply string) *recording {
	r.messages = append(r.messages, fmt.Sprintf(`{"role":"user","content":%s}`, content))
	request := fmt.Appendf(nil, `{"system":%s,"messages":[%s]}`, run.Quote(r.system), strings.Join(r.messages, ","))
	return r.add(r.Prepare(request), run.Event{Type: run.TypeLLMCall, Exchange: &run.Exchange{Format: run.FormatMessages, Status: 200, Response: []byte(reply)}})
}

func (r *recording) tool(name, arguments string, result run.Result) *recording {
	return r.add(nil, run.Event{Type: run.TypeToolCall, Tool: &run.ToolCall{Name: name, Arguments: []byte(arguments), Result: result}})
}

// results adds a nameless tool call for each text.
func (r *recording) results(texts ...string) *recording {
	for _, text := range texts {
		r.tool("", "", run.Result{Output: run.Quote(text)})
	}
	return r
}

func (r *recording) end() { storetest.Check(r.p.t, r.Close(r.p.ctx)) }

func (p *process) runs() []*store.Summary {
	p.t.Helper()
	roll, err := p.catalog.Roll(p.ctx)
	storetest.Check(p.t, err)
	return roll.Runs
}

func (p *process) run(id string) *store.Summary {
	runs := p.runs()
	return runs[slices.IndexFunc(runs, func(r *store.Summary) bool { return r.Metadata.ID == id })]
}

// finds checks which runs hold text, newest first, and returns their hits.
func (p *process) finds(text string, want ...string) []*Hit {
	p.t.Helper()
	runs := p.runs()
	result, err := p.Search(p.ctx, runs, text, 0)
	storetest.Check(p.t, err)
	var got []string
	var found []*store.Summary
	for i, r := range runs {
		if result.Found[i] {
			got, found = append(got, r.Metadata.ID), append(found, r)
		}
	}
	if !slices.Equal(got, want) || result.Unread > 0 {
		p.t.Fatalf("%.80q is found in %v with %d unread, want %v", text, got, result.Unread, want)
	}
	hits, err := p.Hits(p.ctx, found, text)
	storetest.Check(p.t, err)
	return hits
}

func (p *process) events(id, text string) []int {
	p.t.Helper()
	numbers, err := p.Find(p.ctx, p.run(id), text)
	storetest.Check(p.t, err)
	return numbers
}

// indexed fails the test unless the stored index has every run.
func (p *process) indexed() {
	p.t.Helper()
	fresh := start(p.t, p.dir)
	defer fresh.stop()
	backlog, err := fresh.Backlog(p.ctx, fresh.runs())
	storetest.Check(p.t, err)
	storetest.Equal(p.t, backlog, 0)
}

func (p *process) indexFile() string {
	p.t.Helper()
	files, err := filepath.Glob(filepath.Join(p.dir, "index", "*.db"))
	storetest.Check(p.t, err)
	if len(files) != 1 {
		p.t.Fatalf("the index files are %v", files)
	}
	return files[0]
}
