package engine

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/retake/retake/internal/importer"
	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/runjson"
	"github.com/retake/retake/internal/store"
)

// intakeFile, in the store's folder, notes the files whose runs are stored, so
// that they need not be read again. It is only a cache.
const intakeFile = "runs-dir.json"

// A Taken is what came of one file in a folder of runs.
type Taken struct {
	Path string
	// Imported are its runs that were new.
	Imported []Imported
	// Kept names its runs whose id another run has, or an earlier version of them.
	Kept []string
	// Err is why nothing was taken from it.
	Err error
}

// A receipt says that all the runs of a file, as it was then, are stored.
type receipt struct {
	Size     int64 `json:"size"`
	Modified int64 `json:"modified"`
	// Runs gives each one's CreatedAt, which tells it from a later run of that id.
	Runs map[string]int64 `json:"runs"`
}

// TakeIn imports those runs of a folder's .json and .jsonl files that are not yet
// stored, and changes none that is. It tells report of each file of which there
// is something to say. The error is for the folder, or for ctx.
func (e *Engine) TakeIn(ctx context.Context, dir string, report func(Taken)) error {
	dir = e.host.Path(dir)
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("there is no folder %s", dir)
	} else if err != nil {
		return err
	}
	stored, err := e.store.List(ctx)
	if err != nil {
		return err
	}
	created := make(map[string]int64, len(stored))
	for _, m := range stored {
		created[m.ID] = m.CreatedAt.UnixMicro()
	}
	cache := filepath.Join(e.host.StoreDir, intakeFile)
	known, receipts := map[string]receipt{}, map[string]receipt{}
	before, _ := os.ReadFile(cache)
	_ = json.Unmarshal(before, &known) // what it does not vouch for is read
	for _, entry := range entries {
		name, path := strings.ToLower(entry.Name()), filepath.Join(dir, entry.Name())
		if ext := filepath.Ext(name); name[0] == '.' || ext != ".json" && ext != ".jsonl" {
			continue
		}
		info, err := os.Stat(path)
		if err == nil && known[path].holds(info, created) {
			receipts[path] = known[path]
			continue
		}
		taken, runs := Taken{Path: path, Err: errors.Unwrap(err)}, map[string]int64{}
		if err == nil {
			taken.Err = e.takeFile(ctx, &taken, info, runs)
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if taken.Err == nil && len(taken.Kept) == 0 {
			receipts[path] = receipt{info.Size(), info.ModTime().UnixNano(), runs}
		}
		if taken.Err != nil || len(taken.Kept)+len(taken.Imported) > 0 {
			report(taken)
		}
	}
	if after, _ := json.Marshal(receipts); !bytes.Equal(before, after) {
		_ = os.WriteFile(cache, after, 0o600) // or the next start reads the files again
	}
	return nil
}

func (r receipt) holds(file fs.FileInfo, created map[string]int64) bool {
	for id, then := range r.Runs {
		if now, ok := created[id]; !ok || now != then {
			return false
		}
	}
	return len(r.Runs) > 0 && r.Size == file.Size() && r.Modified == file.ModTime().UnixNano()
}

// takeFile stores a file's new runs, and notes in created when each that is stored was made.
func (e *Engine) takeFile(ctx context.Context, t *Taken, info fs.FileInfo, created map[string]int64) error {
	if !info.Mode().IsRegular() {
		return errors.New("it is not a file")
	}
	file, err := os.Open(t.Path)
	if err != nil {
		return errors.Unwrap(err) // less the path
	}
	defer file.Close()
	runs, err := readRuns(t.Path, file)
	if err != nil {
		return err
	}
	var fresh []importer.Run
	for _, r := range runs {
		m, err := e.store.Run(ctx, r.Metadata.ID)
		if errors.Is(err, store.ErrNotFound) {
			fresh = append(fresh, r)
			continue
		}
		var events []run.Event
		if err == nil {
			events, err = e.store.Events(ctx, m.ID)
		}
		if err != nil {
			return err
		}
		if created[m.ID] = m.CreatedAt.UnixMicro(); !sameRun(r, Run{m, events}) {
			t.Kept = append(t.Kept, m.ID)
		}
	}
	if len(fresh) > 0 {
		t.Imported, err = e.addRuns(ctx, fresh)
	}
	for _, i := range t.Imported {
		created[i.Run.ID] = i.Run.CreatedAt.UnixMicro()
	}
	return err
}

// sameRun reports whether importing r would add nothing to the stored run of its id.
func sameRun(r importer.Run, stored Run) bool {
	if !slices.EqualFunc(r.Events, stored.Events, func(a, b run.Event) bool { return a.ID == b.ID }) {
		return false
	}
	exported := slices.ContainsFunc(stored.Events, func(e run.Event) bool { return e.Exchange != nil && e.Exchange.Format != run.FormatNeutral })
	if exported || !stored.Metadata.Imported { // the file has less than the store, in another form
		return true
	}
	same := func(a, b json.RawMessage) bool { return bytes.Equal(run.Canonical(a), run.Canonical(b)) }
	m := r.Metadata
	if m.Totals = (run.Totals{}); m.CreatedAt.IsZero() {
		m.CreatedAt = stored.Metadata.CreatedAt
	}
	for i, event := range r.Events {
		m.Count(event)
		theirs := stored.Events[i]
		if !same(runjson.Event(event, nil), runjson.Event(theirs, nil)) || theirs.Exchange != nil && theirs.Exchange.Request != run.Sum(r.Request(i)) {
			return false
		}
	}
	return same(runjson.Metadata(m), runjson.Metadata(stored.Metadata))
}
