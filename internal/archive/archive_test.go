package archive

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/retake/retake/internal/delta"
	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/store"
	"github.com/retake/retake/internal/store/sqlite"
	"github.com/retake/retake/internal/store/storetest"
)

func newStore(t testing.TB) *store.Store {
	t.Helper()
	s, err := sqlite.Open(t.Context(), t.TempDir())
	storetest.Check(t, err)
	t.Cleanup(func() { storetest.Check(t, s.Close()) })
	return s
}

func export(t testing.TB, s *store.Store, ids ...string) []byte {
	t.Helper()
	var file bytes.Buffer
	storetest.Check(t, Write(t.Context(), &file, s, ids...))
	return file.Bytes()
}

// unwrap returns an archive's records.
func unwrap(t testing.TB, file []byte) []byte {
	t.Helper()
	r, err := zstd.NewReader(bytes.NewReader(file[headerSize : len(file)-trailerSize]))
	storetest.Check(t, err)
	defer r.Close()
	records, err := io.ReadAll(r)
	storetest.Check(t, err)
	return records
}

// wrap makes an archive with a good checksum of any records.
func wrap(records ...[]byte) []byte {
	file := zstd.EncodeTo(append([]byte(magic), version), slices.Concat(records...))
	sum := sha256.Sum256(file)
	return slices.Concat(file, sum[:], []byte(endMark))
}

func rec(kind byte, payload string) []byte {
	return append(binary.AppendUvarint([]byte{kind}, uint64(len(payload))), payload...)
}

// storedSize empties the store, and returns what its blobs took.
func storedSize(t *testing.T, s *store.Store, ids ...string) int64 {
	t.Helper()
	storetest.Check(t, s.Remove(t.Context(), ids...))
	report, err := s.GC(t.Context())
	storetest.Check(t, err)
	return report.Bytes
}

func TestRoundTrip(t *testing.T) {
	ctx, from, to := t.Context(), newStore(t), newStore(t)
	base := storetest.NewAgent(t, from, "base").Turns(10)
	fork := base.Fork(from, "fork").Turns(2)
	base.Turns(2).End()
	extra := append(storetest.Folder(storetest.Blob([]byte("edited"))), storetest.Blob([]byte("typed\n")))
	storetest.Check(t, fork.Put(ctx, extra))
	storetest.Check(t, fork.Update(ctx, func(m *run.Metadata) {
		m.BaseRunID, m.Command = "base", &run.Command{Args: []string{"a<b"}, Stdin: extra[3].Hash}
		m.Edits = []run.AppliedEdit{{Edit: run.Edit{Files: []run.FileEdit{{Path: "docs/notes", Content: []byte{0xff}}}}, At: 3, Snapshot: extra[2].Hash}}
	}))
	fork.End()
	fork.Blobs = append(fork.Blobs, extra...)

	file := export(t, from, "fork", "base", "fork")
	storetest.Equal(t, []bool{Is(file[:16]), Is([]byte(`{"metadata": {}}`)), Is(nil)}, []bool{true, false, false})
	runs, err := Import(ctx, to, bytes.NewReader(file), "")
	storetest.Check(t, err)
	want := []run.Metadata{fork.Metadata(), base.Metadata()}
	want[0].Imported, want[1].Imported = true, true
	storetest.Equal(t, runs, want)
	base.Matches(to, "base")
	fork.Matches(to, "fork")
	storetest.Sound(t, to)
	if before, after := storedSize(t, from, "base", "fork"), storedSize(t, to, "base", "fork"); after > before+before/50 {
		t.Errorf("the runs took %d bytes, and imported they take %d", before, after)
	}
}

func TestRename(t *testing.T) {
	ctx, s := t.Context(), newStore(t)
	live := storetest.NewAgent(t, s, "a").Turns(2)
	file := export(t, s, "a")
	if _, err := Import(ctx, s, bytes.NewReader(file), ""); !errors.Is(err, store.ErrExists) {
		t.Errorf("importing a taken id gave %v", err)
	}
	runs, err := Import(ctx, s, bytes.NewReader(file), "b")
	storetest.Check(t, err)
	storetest.Equal(t, runs[0].Status, run.StatusInterrupted)
	live.Matches(s, "b")
	_, err = Import(ctx, s, bytes.NewReader(export(t, s, "a", "b")), "c")
	storetest.Refused(t, err, "holds 2 runs")
	storetest.Refused(t, Write(ctx, io.Discard, s, "unknown"), `no run "unknown"`)
}

func TestHoldsNoBaseFromAnotherRun(t *testing.T) {
	ctx, s := t.Context(), newStore(t)
	public := storetest.Text("public", 3000)
	secret := storetest.Blob(slices.Concat(public, []byte("fictional secret")))
	storetest.Check(t, storetest.NewAgent(t, s, "private").Put(ctx, []run.Blob{secret}))
	folder := storetest.Folder(run.Blob{Hash: run.Sum(public), Data: public, Like: secret.Hash})
	a := storetest.NewAgent(t, s, "a")
	storetest.Check(t, a.Put(ctx, folder))
	storetest.Check(t, a.Update(ctx, func(m *run.Metadata) { m.EndSnapshot = folder[2].Hash }))
	base, err := s.Reader().Base(ctx, folder[0].Hash)
	storetest.Check(t, err)
	storetest.Equal(t, base, secret.Hash)
	if records := unwrap(t, export(t, s, "a")); !bytes.Contains(records, public) || bytes.Contains(records, []byte("secret")) {
		t.Error("the archive lacks the run's file, or holds the other run's")
	}
}

func TestEveryCutAndFlipIsRefused(t *testing.T) {
	from, to := newStore(t), newStore(t)
	storetest.NewAgent(t, from, "a").Turns(1).End()
	file := export(t, from, "a")
	for i := range file {
		cut, flipped := "cut short", "checksum is wrong"
		switch {
		case i < len(magic):
			cut, flipped = "not a Retake archive", "not a Retake archive"
		case i == len(magic):
			flipped = "upgrade Retake"
		case i >= len(file)-len(endMark):
			flipped = "cut short"
		}
		_, err := Import(t.Context(), to, bytes.NewReader(file[:i]), "")
		storetest.Refused(t, err, cut)
		damaged := bytes.Clone(file)
		damaged[i] ^= 2
		_, err = Import(t.Context(), to, bytes.NewReader(damaged), "")
		storetest.Refused(t, err, flipped)
	}
}

func TestHostileArchivesAreRefusedWhole(t *testing.T) {
	s := newStore(t)
	private := storetest.NewAgent(t, s, "private").Turns(1).End().Events[1]
	start := func(fields string) []byte { return rec(kindRun, `{"id":"x","status":"ok"`+fields+`}`) }
	whole := func(data []byte) []byte { return rec(kindBlob, "\x00"+string(data)) }
	snapshot := func(blobs ...[]byte) []byte {
		records := start(`,"end_snapshot":"` + run.Sum(blobs[len(blobs)-1]).String() + `"`)
		for _, b := range blobs {
			records = append(records, whole(b)...)
		}
		return records
	}
	nest := func(levels int, names ...string) []byte {
		trees := [][]byte{run.Tree{}.Encode()}
		for range levels {
			var tree run.Tree
			for _, name := range names {
				tree = append(tree, run.Entry{Name: name, Kind: run.KindDir, Parts: []run.Hash{run.Sum(trees[len(trees)-1])}})
			}
			trees = append(trees, tree.Encode())
		}
		return snapshot(trees...)
	}
	file := func(name string, size int64) []byte {
		return run.Tree{{Name: name, Kind: run.KindFile, Size: size, Parts: []run.Hash{run.Sum([]byte("abc"))}}}.Encode()
	}
	event := func(json string) []byte { return slices.Concat(start(""), rec(kindEvent, json)) }
	const now = `"type":"runtime","runtime":{"kind":"now","value":1}`
	megabyte := make([]byte, 1<<20)
	again := rec(kindBlob, string(delta.Diff(megabyte, megabyte, delta.Coarse).Append([]byte{1})))

	for _, c := range []struct {
		cause   string
		records []byte
	}{
		{"cannot be named", rec(kindRun, `{"id":"../x","status":"ok"}`)},
		{"unknown status", rec(kindRun, `{"id":"x"}`)},
		{"unreadable metadata", rec(kindRun, `{`)},
		{"already exists", slices.Concat(start(""), start(""))},
		{"leads out", start(`,"edits":[{"files":[{"path":"../../x"}]}]`)},
		{"not a plain file name", snapshot([]byte("abc"), file("..", 3))},
		{"should have 4 bytes", snapshot([]byte("abc"), file("a", 4))},
		{"incomplete", snapshot(file("a", 3))},
		{"incomplete", slices.Concat(rec(kindRequest, "\x00abc"), snapshot(file("a", 3)))},
		{"incomplete", start(`,"start_snapshot":"` + private.Snapshot.String() + `"`)},
		{"incomplete", start(`,"command":{"stdin":"` + private.Exchange.Request.String() + `"}`)},
		{"incomplete", event(`{"id":"e","number":1,"snapshot":"` + private.Snapshot.String() + `",` + now + `}`)},
		{"request is not in", event(`{"id":"e","number":1,"type":"llm_call","exchange":{"request":"` + private.Exchange.Request.String() + `"}}`)},
		{"does not fit its type", event(`{"id":"e","number":1,"type":"llm_call","tool":{}}`)},
		{"next event is number 1", event(`{"id":"e","number":2,` + now + `}`)},
		{"empty or repeated", slices.Concat(event(`{"id":"e","number":1,`+now+`}`), rec(kindEvent, `{"id":"e","number":2,`+now+`}`))},
		{"unknown kind", rec('?', "")},
		{"unexpected EOF", start("")[:9]},
		{"base is not in", again},
		{"past the end of its base", slices.Concat(whole([]byte("abc")), again)},
		{"limit is 272 MiB", binary.AppendUvarint([]byte{kindBlob}, 1<<40)},
		{"expand to more than the limit", slices.Concat(whole(megabyte), bytes.Repeat(again, 50_000))},
		{"decompress to more than the limit", bytes.Repeat(whole(nil), 2<<20)},
		{"expands beyond the limit", nest(40, "a", "b")},
		{"nest deeper", nest(maxDepth+1, "a")},
	} {
		_, err := Import(t.Context(), s, bytes.NewReader(wrap(rec(kindRun, `{"id":"good","status":"ok"}`), c.records)), "")
		storetest.Refused(t, err, c.cause)
		runs, err := s.List(t.Context())
		storetest.Check(t, err)
		report, err := s.GC(t.Context())
		storetest.Check(t, err)
		if len(runs) != 1 || report != (store.GCReport{}) {
			t.Errorf("%s: left %d runs and %+v", c.cause, len(runs), report)
		}
	}
	_, err := Import(t.Context(), s, bytes.NewReader(wrap()), "")
	storetest.Refused(t, err, "holds no run")
}

// FuzzImport changes the records under a good checksum. What is taken in must
// verify and export again.
func FuzzImport(f *testing.F) {
	s := newStore(f)
	storetest.NewAgent(f, s, "seed").Turns(2).End()
	f.Add(unwrap(f, export(f, s, "seed")))
	f.Add(slices.Concat(rec(kindRun, `{"id":"x","status":"ok"}`), rec(kindRequest, "\x00{}"), rec(kindRequest, "\x01\x01\x05\x00"),
		rec(kindEvent, `{"id":"e","number":1,"type":"llm_call","exchange":{}}`)))
	storedRuns := func(t *testing.T) int {
		runs, err := s.List(t.Context())
		storetest.Check(t, err)
		return len(runs)
	}
	f.Fuzz(func(t *testing.T, records []byte) {
		before := storedRuns(t)
		runs, err := Import(t.Context(), s, bytes.NewReader(wrap(records)), "fuzzed")
		storetest.Equal(t, storedRuns(t), before+len(runs))
		if err == nil {
			storetest.Sound(t, s)
			export(t, s, "fuzzed")
			storetest.Check(t, s.Remove(t.Context(), "fuzzed"))
		}
	})
}
