package search

import (
	"bytes"
	"database/sql"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/store"
	"github.com/retake/retake/internal/store/storetest"
)

func execute(t *testing.T, path, query string) {
	t.Helper()
	db, err := sql.Open("sqlite", path)
	storetest.Check(t, err)
	_, err = db.ExecContext(t.Context(), query)
	storetest.Check(t, err)
	storetest.Check(t, db.Close())
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	storetest.Check(t, err)
	return data
}

func TestBadIndexIsMadeAnew(t *testing.T) {
	change := func(how func([]byte) []byte) func(*testing.T, string) {
		return func(t *testing.T, path string) { storetest.Check(t, os.WriteFile(path, how(read(t, path)), 0o600)) }
	}
	query := func(q string) func(*testing.T, string) {
		return func(t *testing.T, path string) { execute(t, path, q) }
	}
	for name, spoil := range map[string]func(*testing.T, string){
		"deleted":      func(t *testing.T, path string) { storetest.Check(t, os.RemoveAll(filepath.Dir(path))) },
		"other schema": func(t *testing.T, path string) { storetest.Check(t, os.Rename(path, filepath.Dir(path)+"/99-a-b.db")) },
		"emptied":      change(func([]byte) []byte { return nil }),
		"junk":         change(func([]byte) []byte { return storetest.Text("junk", 20_000) }),
		"cut short":    change(func(b []byte) []byte { return b[:len(b)/2] }),
		"altered text": change(func(b []byte) []byte { return bytes.ReplaceAll(b, []byte("apple"), []byte("pears")) }),
		"blank sieves": query("UPDATE sieves SET data = zeroblob(length(data))"),
		"no sieves":    query("DELETE FROM sieves"),
		"no texts":     query("DELETE FROM texts"),
		"lost part":    query("DELETE FROM parts WHERE seq = 1"),
		"swapped runs": query("UPDATE parts SET run = -run; UPDATE parts SET run = 3 + run"),
		"no table":     query("DROP TABLE passages"),
	} {
		t.Run(name, func(t *testing.T) {
			p := start(t, t.TempDir())
			a := p.record("a").results("apple")
			p.finds("apple", "a")
			a.results("plum").end()
			p.record("b").results("pears").end()
			p.finds("pears", "b")
			p.record("c").results("cherry").end()
			p.stop()
			spoil(t, p.indexFile())

			p = start(t, p.dir)
			p.finds("apple", "a")
			p.finds("pears", "b")
			p.finds("cherry", "c")
			p.indexFile()
			p.indexed()
		})
	}
}

func TestIndexOfAnotherVersionIsMadeAnew(t *testing.T) {
	p := start(t, t.TempDir())
	p.record("a").results("apple").end()
	stored, err := p.store.Index(p.ctx)
	storetest.Check(t, err)
	storetest.Check(t, stored.Add(p.ctx, []store.NewPart{{Span: store.Span{Run: p.run("a").Key, To: 1, Data: []byte{version + 1}}}}))
	storetest.Check(t, stored.Close())
	p.finds("apple", "a")
	p.indexed()
}

func TestIndexDeletedWhileOpen(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows deletes no open file")
	}
	p := start(t, t.TempDir())
	p.record("a").results("apple").end()
	p.finds("apple", "a")
	storetest.Check(t, os.RemoveAll(filepath.Dir(p.indexFile())))
	p.record("b").results("apples").end()
	start(t, p.dir).finds("apples", "b")
	p.finds("apple", "b", "a")
	p.indexed()
}

func TestIndexOfAnotherDatabase(t *testing.T) {
	p, other := start(t, t.TempDir()), start(t, t.TempDir())
	p.record("a").results("apple").end()
	other.record("a").results("pears").end()
	p.finds("apple", "a")
	p.stop()
	other.stop()
	storetest.Check(t, os.Rename(filepath.Join(other.dir, "retake.db"), filepath.Join(p.dir, "retake.db")))
	p = start(t, p.dir)
	p.finds("apple")
	p.finds("pears", "a")
	p.indexFile()
}

func TestStorePutBackFromABackup(t *testing.T) {
	pears := run.Event{Type: run.TypeDecision, DurationMS: 7, Timestamp: 9, Decision: &run.Decision{Decision: "pears"}}
	reopen := func(p *process) *recording {
		w, err := p.store.Reopen(p.ctx, "a")
		storetest.Check(t, err)
		return &recording{Writer: w, p: p}
	}
	for name, c := range map[string]struct{ before, after func(*process) }{
		"as far":       {func(p *process) { reopen(p).results("apple").end() }, func(p *process) { reopen(p).add(nil, pears).end() }},
		"less far":     {func(p *process) { reopen(p).results("", "apple").end() }, func(p *process) { reopen(p).add(nil, pears).end() }},
		"further":      {func(p *process) { reopen(p).results("apple").end() }, func(p *process) { reopen(p).add(nil, pears).results("").end() }},
		"a key reused": {func(p *process) { p.record("b").results("apple").end() }, func(p *process) { p.record("c").results("pears").end() }},
		"after a look": {func(p *process) { p.record("b").results("apple").end() }, func(p *process) { p.finds("apple"); p.record("c").results("pears").end() }},
	} {
		t.Run(name, func(t *testing.T) {
			p := start(t, t.TempDir())
			p.record("a").results("start").end()
			p.stop()
			database := filepath.Join(p.dir, "retake.db")
			backup := read(t, database)
			p = start(t, p.dir)
			c.before(p)
			p.finds("apple", p.runs()[0].Metadata.ID)
			p.stop()

			storetest.Check(t, os.WriteFile(database, backup, 0o600))
			p = start(t, p.dir)
			c.after(p)
			p.finds("apple")
			p.finds("pears", p.runs()[0].Metadata.ID)
			p.indexed()
		})
	}
}

func TestSearchWithoutAnIndex(t *testing.T) {
	p := start(t, t.TempDir())
	storetest.Check(t, os.WriteFile(filepath.Join(p.dir, "index"), nil, 0o600)) // its folder cannot be made
	p.record("a").results("hay", "An apple", "apple").end()
	p.record("b").results("pears").end()
	storetest.Equal(t, *p.finds("APPLE", "a")[0], Hit{Event: 2, EventID: "e2", Before: "An ", Match: "apple"})
	storetest.Equal(t, p.events("a", "apple"), []int{2, 3})
	if _, err := p.Step(p.ctx); err == nil {
		t.Error("Step tells of no trouble")
	}
}

func TestDamagedRunHidesNothingElse(t *testing.T) {
	p := start(t, t.TempDir())
	p.record("a").results("first", string(storetest.Text("lost", 300))).add(nil, run.Event{Type: run.TypeDecision, Decision: &run.Decision{Label: "last"}}).end()
	p.record("b").results("last").end()
	execute(t, filepath.Join(p.dir, "retake.db"), "UPDATE events SET blob = (SELECT min(blob) FROM events) WHERE run = 1 AND number = 2")
	p.finds("first", "a")
	p.finds("last", "b", "a")
	storetest.Equal(t, p.events("a", "st"), []int{1, 3})
	result, err := p.Search(p.ctx, p.runs(), "absent", 0)
	storetest.Check(t, err)
	storetest.Equal(t, result, Result{Found: make([]bool, 2), Damaged: []string{"a"}})
}

func TestRemovedTextLeavesThePrivateIndex(t *testing.T) {
	p := start(t, t.TempDir())
	var gone []string
	for i := range 60 {
		id := fmt.Sprint("r", i)
		p.record(id).results(string(storetest.Text(id, 300+i*i*3))).end()
		if i%3 != 0 {
			gone = append(gone, id)
		}
	}
	p.finds("absent!")
	traces := func() (n int) {
		storetest.Check(t, filepath.Walk(filepath.Join(p.dir, "index"), func(path string, info fs.FileInfo, err error) error {
			if err == nil && runtime.GOOS != "windows" && info.Mode().Perm()&0o077 != 0 {
				t.Errorf("%s has mode %v", path, info.Mode())
			}
			if err != nil || info.IsDir() || filepath.Ext(path) == ".db-shm" {
				return err
			}
			data := read(t, path)
			for _, id := range gone {
				n += bytes.Count(data, storetest.Text(id, 300)[280:])
			}
			return nil
		}))
		return n
	}
	if traces() < len(gone) {
		t.Fatal("the texts cannot be seen in the index")
	}
	other := start(t, p.dir)
	for _, id := range gone {
		storetest.Check(t, other.store.Remove(p.ctx, id))
		storetest.Check(t, other.store.PruneIndex(p.ctx))
	}
	storetest.Equal(t, traces(), 0)
	p.finds(string(storetest.Text("r1", 30)))
	p.finds(string(storetest.Text("r3", 30)), "r3")
	p.indexed()
}

func TestProcessesAtOnce(t *testing.T) {
	first := start(t, t.TempDir())
	first.record("kept").results("shared text").end()
	first.finds("shared", "kept")
	file := first.indexFile()
	var group sync.WaitGroup
	for n := range 4 {
		p := first // two users share each process
		if n%2 == 1 {
			p = start(t, first.dir)
		}
		group.Go(func() {
			for i := range 15 {
				id, text := fmt.Sprint("r", n, "-", i), fmt.Sprint("<", n, " ", i, ">")
				r := p.record(id).results("common")
				_, err := p.Step(p.ctx)
				storetest.Check(t, err)
				r.results(text).end()
				p.finds(text, id)
				_, err = p.Search(p.ctx, p.runs(), "<", 0)
				storetest.Check(t, err)
				storetest.Check(t, p.store.Remove(p.ctx, id))
				storetest.Check(t, p.store.PruneIndex(p.ctx))
				p.finds(text)
			}
		})
	}
	group.Wait()
	first.finds("shared text", "kept")
	storetest.Equal(t, first.indexFile(), file)
}
