package bench

import (
	"fmt"
	"go/build"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/snapshot"
	"github.com/retake/retake/internal/store/sqlite"
	"github.com/retake/retake/internal/testenv"
)

// BenchmarkSnapshotFirst times the first snapshot of a folder into an empty
// store, against git's into an empty repository. The target for 10,000 files is
// at most 0.5 of git's time.
func BenchmarkSnapshotFirst(b *testing.B) {
	for _, c := range []struct{ files, rounds int }{{10_000, 5}, {100_000, 1}} {
		b.Run(fmt.Sprint(c.files), func(b *testing.B) {
			dir := sourceFolder(b, c.files)
			raceSnapshot(b, "git", c.rounds, func() (ours, git func()) { return snapshotter(b, dir), gitSnapshotter(b, dir) })
		})
	}
}

// BenchmarkSnapshotAfterEdit times a snapshot after one file has changed. The
// target for 10,000 files is less than git's time.
func BenchmarkSnapshotAfterEdit(b *testing.B) {
	for _, files := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(files), func(b *testing.B) {
			dir := sourceFolder(b, files)
			ours, git := snapshotter(b, dir), gitSnapshotter(b, dir)
			git()
			ours()
			edits := 0
			raceSnapshot(b, "git", 21, func() (_, _ func()) {
				edits++
				path := sourcePath(dir, edits*397%files)
				text, err := os.ReadFile(path)
				if err != nil {
					b.Fatal(err)
				}
				if err := os.WriteFile(path, fmt.Appendf(text, "// edit %d\n", edits), 0o644); err != nil {
					b.Fatal(err)
				}
				return ours, git
			})
		})
	}
}

// BenchmarkSnapshotUnchanged times what most model calls pay: a snapshot of a
// small folder in which nothing has changed, against a bare filepath.Walk.
func BenchmarkSnapshotUnchanged(b *testing.B) {
	dir := sourceFolder(b, 10)
	ours := snapshotter(b, dir)
	walk := func() {
		if err := filepath.Walk(dir, func(_ string, _ fs.FileInfo, err error) error { return err }); err != nil {
			b.Fatal(err)
		}
	}
	raceSnapshot(b, "walk", 10_001, func() (_, _ func()) { return ours, walk })
}

// raceSnapshot times both sides in turn, and reports their medians and the ratio.
func raceSnapshot(b *testing.B, peer string, rounds int, prepare func() (ours, theirs func())) {
	var times [2][]time.Duration
	for range rounds * b.N {
		ours, theirs := prepare()
		for i, side := range []func(){ours, theirs} {
			start := time.Now()
			side()
			times[i] = append(times[i], time.Since(start))
		}
	}
	ours, theirs := median(times[0])/1e6, median(times[1])/1e6
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ours, "retake-ms")
	b.ReportMetric(theirs, peer+"-ms")
	b.ReportMetric(ours/theirs, "x-"+peer)
}

// snapshotter returns a function that takes a snapshot of dir into a new store.
func snapshotter(b *testing.B, dir string) func() {
	st, err := sqlite.Open(b.Context(), filepath.Join(b.TempDir(), "store"))
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { st.Close() })
	w, err := st.Create(b.Context(), run.Metadata{ID: "snapshots", CreatedAt: time.Now(), Workflow: run.WorkflowCommand, Status: run.StatusRunning})
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { w.Close(b.Context()) })
	folder, err := snapshot.Open(dir, snapshot.Options{Warn: func(w string) { b.Error(w) }})
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { folder.Close() })
	return func() {
		if _, err := folder.Take(b.Context(), w); err != nil {
			b.Fatal(err)
		}
	}
}

// gitSnapshotter returns a function that runs git add -A and git write-tree on
// dir, with a new repository and git's default settings.
func gitSnapshotter(b *testing.B, dir string) func() {
	program, home := testenv.Need(b, "git"), b.TempDir()
	git := func(args ...string) {
		cmd := exec.CommandContext(b.Context(), program, args...)
		cmd.Dir = dir
		cmd.Env = []string{"HOME=" + home, "GIT_CONFIG_NOSYSTEM=1", "GIT_DIR=" + filepath.Join(home, "git"), "GIT_WORK_TREE=" + dir}
		if out, err := cmd.CombinedOutput(); err != nil {
			b.Fatalf("git %v: %v\n%s", args, err, out)
		}
	}
	git("init")
	return func() {
		git("add", "-A")
		git("write-tree")
	}
}

func sourcePath(dir string, n int) string {
	return filepath.Join(dir, fmt.Sprint("module", n/500), fmt.Sprint("package", n/20), fmt.Sprintf("file%d.go", n))
}

// sourceFolder makes a project of distinct files, 20 to a folder and 4 KB on
// average, cut from the source of the Go toolchain.
func sourceFolder(b *testing.B, files int) string {
	const meanSize, maxSize = 4 << 10, 256 << 10
	source, dir := toolchainSource(b, maxSize+min(files*meanSize, 48<<20)), b.TempDir()
	random := rand.New(rand.NewPCG(1, 1))
	// Files as new as git's index would be read again by each git command.
	past := time.Now().Add(-time.Hour)
	write := func(path string, text []byte) {
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			b.Fatal(err)
		}
		if err := os.WriteFile(path, text, 0o644); err != nil {
			b.Fatal(err)
		}
		if err := os.Chtimes(path, past, past); err != nil {
			b.Fatal(err)
		}
	}
	write(filepath.Join(dir, ".gitignore"), []byte("node_modules/\n.venv/\n__pycache__/\n*.py[cod]\n*.log\n*.o\n/dist\n/build/\n**/testdata/*.out\n.DS_Store\n"))
	offset := 0
	for n := range files {
		size := min(int(random.ExpFloat64()*meanSize), maxSize)
		write(sourcePath(dir, n), fmt.Appendf(nil, "// file %d\n%s", n, source[offset:offset+size]))
		offset = (offset + size) % (len(source) - maxSize)
	}
	return dir
}

// toolchainSource returns at least size bytes of Go source.
func toolchainSource(b *testing.B, size int) []byte {
	var source []byte
	err := filepath.WalkDir(filepath.Join(build.Default.GOROOT, "src")+string(filepath.Separator), func(path string, d fs.DirEntry, err error) error {
		switch {
		case len(source) >= size:
			return fs.SkipAll
		case err != nil || d.IsDir() || filepath.Ext(path) != ".go":
			return err
		}
		text, err := os.ReadFile(path)
		// The biggest files are generated tables, which compress too well.
		if len(text) < 100<<10 {
			source = append(source, text...)
		}
		return err
	})
	if err != nil || len(source) < size {
		testenv.Missing(b, fmt.Sprintf("found %d of %d bytes of the Go toolchain's source: %v", len(source), size, err))
	}
	return source
}
