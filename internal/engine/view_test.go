package engine_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/retake/retake/internal/diff/difftest"
	"github.com/retake/retake/internal/engine"
	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/store"
	"github.com/retake/retake/internal/store/sqlite"
	"github.com/retake/retake/internal/store/storetest"
)

// A stage is an engine, and scripted runs to put into its store.
type stage struct {
	*engine.Engine
	t     *testing.T
	store *store.Store
	blobs *difftest.Blobs
}

func newStage(t *testing.T) *stage {
	t.Helper()
	s, home := &stage{t: t, blobs: new(difftest.Blobs)}, t.TempDir()
	var err error
	s.Engine, err = engine.Open(t.Context(), engine.Config{
		Dir: home, Store: home, Env: []string{"HOME=" + home, "USERPROFILE=" + home},
		OpenStore: func(ctx context.Context, dir string) (_ *store.Store, err error) {
			s.store, err = sqlite.Open(ctx, dir)
			return s.store, err
		},
	})
	storetest.Check(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

// start stores a script's metadata as that of a running run.
func (s *stage) start(script *difftest.Script) *store.Writer {
	m := script.Metadata
	m.Status = run.StatusRunning
	w, err := s.store.Create(s.t.Context(), m)
	storetest.Check(s.t, err)
	return w
}

func (s *stage) append(w *store.Writer, events ...run.Event) {
	for _, e := range events {
		var body *store.Body
		if e.Exchange != nil {
			request, err := s.blobs.Blob(s.t.Context(), e.Exchange.Request)
			storetest.Check(s.t, err)
			body = w.Prepare(request)
		}
		storetest.Check(s.t, w.Append(s.t.Context(), body, e))
	}
}

func (s *stage) end(w *store.Writer) *engine.View {
	storetest.Check(s.t, w.Update(s.t.Context(), func(m *run.Metadata) { m.Status = run.StatusOK }))
	storetest.Check(s.t, w.Close(s.t.Context()))
	return s.view(w.Metadata().ID)
}

// save stores a whole script, with the blobs of its snapshots.
func (s *stage) save(script *difftest.Script, files ...run.Blob) *engine.View {
	w := s.start(script)
	storetest.Check(s.t, w.Put(s.t.Context(), files))
	s.append(w, script.Events...)
	return s.end(w)
}

func (s *stage) view(ref string) *engine.View {
	v, err := s.View(s.t.Context(), ref)
	storetest.Check(s.t, err)
	return v
}

// reading adds the turns that read some pages.
func reading(script *difftest.Script, from, to int) *difftest.Script {
	for page := from; page <= to; page++ {
		script.Use("read", fmt.Sprintf(`{"page":%d}`, page), fmt.Sprint("text of page ", page))
	}
	return script
}

func (s *stage) reader(id string, pages int) *difftest.Script {
	return reading(difftest.New(s.blobs, id).User("Read."), 1, pages)
}

func TestViewFindsRunsAndEvents(t *testing.T) {
	s, ctx := newStage(t), t.Context()
	script := s.reader("book", 3)
	script.Events[3].ID = "99"
	v := s.save(script)
	s.save(s.reader("boot", 1))
	if _, err := s.View(ctx, "boo"); !errors.Is(err, engine.ErrAmbiguous) {
		t.Errorf("a prefix of two runs: %v", err)
	}
	if _, err := s.View(ctx, "none"); !errors.Is(err, engine.ErrNotFound) {
		t.Errorf("an unknown run: %v", err)
	}
	for ref, number := range map[string]int{"2": 2, "book-5": 5, "99": 4} {
		e, err := v.Event(ctx, ref)
		storetest.Check(t, err)
		storetest.Equal(t, e, script.Events[number-1])
	}
	for _, ref := range []string{"0", "7", "boot-1", ""} {
		if _, err := v.Event(ctx, ref); !errors.Is(err, engine.ErrNotFound) || !strings.Contains(err.Error(), "from 1 to 6") {
			t.Errorf("event %q: %v", ref, err)
		}
	}
	request, err := v.Request(ctx, script.Events[4])
	storetest.Check(t, err)
	storetest.Equal(t, run.Sum(request), script.Events[4].Exchange.Request)
}

func TestOutlineFollowsARunAndNotItsName(t *testing.T) {
	s, ctx := newStage(t), t.Context()
	ids := func(v *engine.View) (ids []string) {
		marks, err := v.Outline(ctx)
		storetest.Check(t, err)
		for _, m := range marks {
			ids = append(ids, m.ID+" "+m.Name)
		}
		return ids
	}
	script := s.reader("a", 2)
	w := s.start(script)
	s.append(w, script.Events[:2]...)
	early := s.view("a")
	storetest.Equal(t, ids(early), []string{"a-1 scripted-1", "a-2 read"})
	s.append(w, script.Events[2:]...)
	late := s.end(w)
	storetest.Equal(t, ids(late)[2:], []string{"a-3 scripted-1", "a-4 read"})
	storetest.Equal(t, len(ids(early)), 2)
	if _, err := early.Event(ctx, "a-4"); !errors.Is(err, engine.ErrNotFound) {
		t.Errorf("a View has an event that came after it: %v", err)
	}

	storetest.Check(t, s.store.Remove(ctx, "a"))
	again := difftest.New(s.blobs, "a")
	again.IDPrefix = "new-"
	v := s.save(again.User("Hello.").Refuse(429, "slow down"))
	marks, err := v.Outline(ctx)
	storetest.Check(t, err)
	storetest.Equal(t, marks, []engine.Mark{{ID: "new-1", Type: run.TypeLLMCall, Name: "scripted-1", DurationMS: 1200, Failed: true}})
	if _, err := v.Event(ctx, "a-1"); !errors.Is(err, engine.ErrNotFound) {
		t.Errorf("the new run has the removed one's event: %v", err)
	}
}

func TestAskersShareOneResultWhoeverLeaves(t *testing.T) {
	s := newStage(t)
	a, b := s.save(s.reader("a", 40)), s.save(reading(s.reader("b", 5), 9, 50))
	results := make([]*engine.Alignment, 8)
	var askers sync.WaitGroup
	for i := range results {
		ctx, cancel := context.WithCancel(t.Context())
		askers.Go(func() {
			_, err := s.Align(ctx, a, b, true)
			if err != nil && !errors.Is(err, context.Canceled) {
				t.Error(err)
			}
			if results[i], err = s.Align(t.Context(), a, b, true); err != nil {
				t.Error(err)
			}
		})
		askers.Go(cancel)
	}
	askers.Wait()
	for _, al := range results {
		if al != results[0] {
			t.Error("the runs were aligned twice")
		}
	}
}

func TestBaseIsTheRunThatWasForked(t *testing.T) {
	s, ctx := newStage(t), t.Context()
	script := s.reader("base", 2)
	imported := script.Fork("imported", 4, run.Edit{Output: new("blank")})
	imported.Metadata.ForkPoint.Number = 0
	forks := []*engine.View{s.save(script.Fork("fork", 4, run.Edit{Output: new("blank")})), s.save(imported)}
	expect := func(found bool) {
		t.Helper()
		for _, fork := range forks {
			if base, err := fork.Base(ctx); err != nil || (base != nil) != found {
				t.Errorf("the base of %s is %v, %v", fork.Metadata.ID, base, err)
			}
		}
	}
	expect(false)
	base := s.save(script)
	expect(true)
	storetest.Equal(t, s.align(base, forks[1], false).Edit.At, 4)
	storetest.Check(t, s.store.Remove(ctx, "base"))
	other := difftest.New(s.blobs, "base")
	other.IDPrefix = "other-"
	s.save(reading(other.User("Read."), 1, 3))
	expect(false)
}

// folders returns the blobs and roots of snapshots whose docs/notes say the texts.
func folders(texts ...string) (blobs []run.Blob, roots []run.Hash) {
	for _, text := range texts {
		blobs = append(blobs, storetest.Folder(storetest.Blob([]byte(text)))...)
		roots = append(roots, blobs[len(blobs)-1].Hash)
	}
	return blobs, roots
}

func TestFolderAroundEachEvent(t *testing.T) {
	s, ctx := newStage(t), t.Context()
	blobs, root := folders("start", "asked", "round", "own", "end")
	script := difftest.New(s.blobs, "a").User("Go.")
	script.Metadata.StartSnapshot, script.Metadata.EndSnapshot = root[0], root[4]
	tool := func(caller string, tree run.Hash) {
		script.Append(run.Event{Type: run.TypeToolCall, Snapshot: tree, Tool: &run.ToolCall{Name: "write", Caller: caller, AtSource: caller == ""}})
	}
	script.Say("Writing.").Last().Snapshot = root[1]
	tool("a-1", root[2])
	tool("a-1", root[2])
	script.Append(run.Event{Type: run.TypeRuntime, Runtime: &run.Runtime{Kind: run.KindNow, Value: []byte("1")}})
	tool("", root[3])
	tool("", root[3])
	script.Say("Done.").Last().Snapshot = root[3]
	v := s.save(script, blobs...)
	for i, want := range [][3]int{{0, 1, 0}, {1, 2, 1}, {1, 2, 1}, {2, 2, 2}, {2, 3, 2}, {3, 3, 3}, {3, 4, 3}} {
		got, err := v.Folder(ctx, script.Events[i])
		if err != nil || got != (engine.Folder{Before: root[want[0]], After: root[want[1]], Editable: root[want[2]]}) {
			t.Errorf("event %d has %v, %v", i+1, got, err)
		}
	}
	bare := s.reader("bare", 1)
	if got, err := s.save(bare).Folder(ctx, bare.Events[1]); err != nil || got != (engine.Folder{}) {
		t.Errorf("a run without files has %v, %v", got, err)
	}

	detached := script.Fork("detached", 7, run.Edit{Model: "scripted-2"}).User("More.").Say("No.")
	detached.Metadata.StartSnapshot, detached.Metadata.EndSnapshot = run.Hash{}, run.Hash{}
	detached.Metadata.Agent = &run.Agent{Detached: &run.Detached{From: 7}}
	if got, err := s.save(detached).Folder(ctx, *detached.Last()); err != nil || got.Before != root[3] || got.After != root[3] {
		t.Errorf("a detached fork's own event has %v, %v", got, err)
	}
}

func TestBrowsingASnapshot(t *testing.T) {
	s, ctx := newStage(t), t.Context()
	blobs, root := folders("fictional")
	s.save(s.reader("a", 1), blobs...)
	top, err := s.Entry(ctx, root[0], "")
	storetest.Check(t, err)
	tree, err := s.Tree(ctx, top)
	storetest.Check(t, err)
	storetest.Equal(t, tree[0].Name, "docs")
	file, err := s.Entry(ctx, root[0], "docs/notes")
	storetest.Check(t, err)
	content, err := s.ReadFile(ctx, file)
	storetest.Check(t, err)
	storetest.Equal(t, string(content), "fictional")
	_, err = s.Tree(ctx, file)
	storetest.Refused(t, err, "not a folder")
	for _, path := range []string{"none", "docs/notes/more", "../docs", "/docs", "docs//notes"} {
		if _, err := s.Entry(ctx, root[0], path); !errors.Is(err, engine.ErrNotFound) {
			t.Errorf("%s: %v", path, err)
		}
	}
}
