//go:build unix

package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/retake/retake/internal/run"
)

func noise(size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return string(data)
}

func TestSnapshotRoundTrip(t *testing.T) {
	content := files{
		"a.txt": "a", "empty": "", "bin/run": "#!/bin/sh", "void/": "", "deep/er/void/": "",
		"out": "-> /etc", "dangling": "-> " + strings.Repeat("x/", 300), "loop": "-> loop",
		"big": noise(2*partSize + 1), "exact": noise(partSize), "new\nline é": "odd", `back\slash`: "b",
	}
	x := newFixture(t, Options{}, content)
	x.chmod(0o751, "bin/run", "void")
	root := x.take()

	y := newFixture(t, Options{}, nil)
	y.store = x.store
	y.restoreTo(root)
	equal(t, "restored", y.read(), content)
	equal(t, "file mode", y.stat("bin/run").Mode(), 0o751)
	equal(t, "folder mode", y.stat("void").Mode(), fs.ModeDir|0o751)
	equal(t, "root of the copy", y.take(), root)
}

func TestTakeLeavesOut(t *testing.T) {
	content := files{
		".git/HEAD": "", "sub/.git": "gitdir: x", "sub/.GIT/config": "", ".env": "", "sub/.env.local": "", ".envrc": "-> x",
		"store/db": "", "sub/store/kept": "", ".env.d/kept": "", ".github/kept": "", "debug.log": "",
		".gitignore": "*.log\n", ".retakeignore": "!.env\n!.git\n!store\n",
	}
	want := []string{".env.d/kept", ".github/kept", ".gitignore", ".retakeignore", "sub/store/kept"}
	x := newFixture(t, Options{Exclude: []string{"./store/", "../elsewhere"}}, content)
	equal(t, "stored", x.storedFiles(), want)
	equal(t, "warnings", x.warnings, nil)

	x = newFixture(t, Options{Exclude: []string{"store"}, NoIgnoreFiles: true}, content)
	equal(t, "stored without ignore files", x.storedFiles(), slices.Insert(want, 4, "debug.log"))
}

func TestTakeWarnsOnceOfWhatItSkips(t *testing.T) {
	x := newFixture(t, Options{}, files{"kept": "", "huge": ""})
	must(t, os.Truncate(x.path("huge"), MaxFileSize+1))
	must(t, syscall.Mkfifo(x.path(".gitignore"), 0o644))
	x.take()
	equal(t, "stored", x.storedFiles(), []string{"kept"})
	x.restoreTo(run.Hash{})
	equal(t, "warnings", x.warnings, []string{
		`snapshots skip ".gitignore": it is not a file, folder or link`,
		`snapshots skip "huge": it is larger than 512 MiB`,
	})
	equal(t, "size after Restore", x.stat("huge").Size(), MaxFileSize+1)
	equal(t, "FIFO after Restore", x.stat(".gitignore").Mode().Type(), fs.ModeNamedPipe)
}

func TestTakeSkipsWhatItCannotRead(t *testing.T) {
	if !asOrdinaryUser(t) {
		return
	}
	content := files{"kept": "k", "secret": "s", "vault/key": "v"}
	x := newFixture(t, Options{}, content)
	x.chmod(0, "secret", "vault")
	equal(t, "stored", x.storedFiles(), []string{"kept"})
	x.restoreTo(x.take())
	equal(t, "warnings", x.warnings, []string{`snapshots skip "vault": permission denied`, `snapshots skip "secret": permission denied`})
	x.chmod(0o700, "secret", "vault")
	equal(t, "after Restore", x.read(), content)
	equal(t, "stored once readable", x.storedFiles(), []string{"kept", "secret", "vault/key"})
}

func TestTakeSendsOnlyWhatChanged(t *testing.T) {
	big := noise(3 * partSize)
	x := newFixture(t, Options{}, files{"src/big": big, "src/same": "s", "doc/same": "d"})
	first := x.take()
	x.store.puts = nil
	equal(t, "unchanged root", x.take(), first)
	equal(t, "calls for an unchanged folder", len(x.store.puts), 0)

	edited := big[:partSize] + "edit" + big[partSize+4:]
	x.write(files{"src/big": edited})
	second := x.take()
	src := func(root run.Hash) run.Hash {
		tree, err := run.DecodeTree(x.store.blobs[root])
		must(t, err)
		return subtree(find(tree, "src"))
	}
	var sent [][2]run.Hash
	for _, b := range x.store.puts[0] {
		sent = append(sent, [2]run.Hash{b.Hash, b.Like})
	}
	equal(t, "calls", len(x.store.puts), 1)
	equal(t, "hash and Like of what was sent", sent, [][2]run.Hash{
		{run.Sum([]byte(edited[partSize : 2*partSize])), run.Sum([]byte(big[partSize : 2*partSize]))},
		{src(second), src(first)},
		{second, first},
	})
}

func TestTakeSendsWhatWasOnlySeen(t *testing.T) {
	x := newFixture(t, Options{}, files{"a": "1"})
	first := x.take()
	x.write(files{"a": "2", "d/b": "3"})
	x.store.fail = syscall.ENOSPC
	if _, err := x.Take(t.Context(), x.store); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("Take into a full store: %v", err)
	}
	compared, err := x.Compare(t.Context(), x.store, first)
	must(t, err)

	x.store.fail = nil
	second := x.take()
	equal(t, "Compare", compared, x.diff(first, second))
	x.restoreTo(run.Hash{})
	x.restoreTo(second)
	equal(t, "restored", x.read(), files{"a": "2", "d/b": "3"})
}

func TestTakeSeesEditThatKeepsSizeAndTime(t *testing.T) {
	x := newFixture(t, Options{}, nil)
	past := time.Date(2020, 1, 2, 3, 4, 5, 0, time.UTC)
	edit := func(text string) {
		x.write(files{"f": text})
		must(t, os.Chtimes(x.path("f"), past, past))
		got, err := ReadFile(t.Context(), x.store, *x.diff(run.Hash{}, x.take())[0].New)
		must(t, err)
		equal(t, "content", string(got), text)
	}
	for i := range 200 {
		edit(fmt.Sprintf("%03d", i))
	}
	x.settle()
	edit("end")
}

// settle takes snapshots until the cache trusts every file at the top.
func (x *fixture) settle() {
	for x.take(); slices.ContainsFunc(x.stored.items, func(it item) bool { return it.Kind == run.KindFile && it.stamp == stamp{} }); {
		x.take()
	}
}

func TestSettledFilesAreNotRead(t *testing.T) {
	x := newFixture(t, Options{}, files{"a": "1", "b": "2"})
	x.settle()
	x.write(files{"b": "3"})
	_, jobs, err := x.scan(t.Context(), x.stored, nil)
	must(t, err)
	if len(jobs) != 1 || len(jobs[0].files) != 1 || jobs[0].files[0].Name != "b" {
		t.Fatalf("jobs = %+v, want b alone", jobs)
	}
}

func TestStampSettles(t *testing.T) {
	now := time.Unix(1_700_000_000, 500_000_000)
	for _, c := range []struct {
		name               string
		mtimeAgo, ctimeAgo time.Duration
		want               bool
	}{
		{"old", time.Minute, time.Minute, true},
		{"same tick", time.Millisecond, time.Millisecond, false},
		{"mtime set back just now", time.Hour, time.Millisecond, false},
		{"ctime is creation time", time.Millisecond, time.Hour, false},
		{"mtime far ahead", -time.Hour, time.Minute, true},
		{"file system's clock ahead", -time.Hour, -time.Hour, false},
		{"whole seconds, recent", 1500 * time.Millisecond, 1500 * time.Millisecond, false},
		{"whole seconds, old", 2500 * time.Millisecond, 2500 * time.Millisecond, true},
	} {
		s := stamp{mtime: now.Add(-c.mtimeAgo).UnixNano(), ctime: now.Add(-c.ctimeAgo).UnixNano()}
		equal(t, c.name, s.settled(now), c.want)
	}
}

func TestTakeOfBigFolderComesInBoundedBatches(t *testing.T) {
	content := files{"large": noise(3 * batchSize)}
	for i := range 3 * spanSize {
		content[fmt.Sprintf("flat/%d", i)] = fmt.Sprint(i)
		content[fmt.Sprintf("d%d/e%d/f%d", i%7, i%11, i)] = fmt.Sprint(-i)
	}
	x := newFixture(t, Options{}, content)
	root := x.take()
	for _, put := range x.store.puts[:len(x.store.puts)-1] {
		size := 0
		for _, b := range put {
			size += len(b.Data)
		}
		if size > batchSize {
			t.Errorf("a batch of %d bytes", size)
		}
	}
	if n := len(x.store.puts); n < 3 || n > 6 {
		t.Errorf("%d calls of Put", n)
	}
	x.restoreTo(run.Hash{})
	equal(t, "emptied", x.read(), files{})
	x.restoreTo(root)
	equal(t, "restored", x.read(), content)
}

func TestTakeWhileFilesChange(t *testing.T) {
	x := newFixture(t, Options{}, files{"steady": "s"})
	outside := newFixture(t, Options{}, files{"f": "outside"})
	ctx, stop := context.WithCancel(t.Context())
	var churn, takers sync.WaitGroup
	churn.Go(func() {
		p := x.path("x")
		for ctx.Err() == nil {
			if err := errors.Join(
				os.WriteFile(p, []byte("file"), 0o644), os.Truncate(p, 1), os.Remove(p),
				syscall.Mkfifo(p, 0o644), os.Remove(p), os.Symlink(outside.path("f"), p), os.Remove(p),
				os.Mkdir(p, 0o755), os.WriteFile(p+"/f", []byte("inner"), 0o644), os.RemoveAll(p),
				os.Symlink(outside.dir, p), os.Remove(p),
			); err != nil {
				t.Error(err)
				return
			}
		}
	})
	var roots [4][500]run.Hash
	for i := range roots {
		takers.Go(func() {
			for j := range roots[i] {
				var err error
				if roots[i][j], err = x.Take(ctx, x.store); err != nil {
					t.Error(err)
				}
			}
		})
	}
	takers.Wait()
	stop()
	churn.Wait()
	if _, ok := x.store.blobs[run.Sum([]byte("outside"))]; ok {
		t.Error("a link was followed")
	}
	for i := range roots {
		for _, root := range roots[i] {
			for _, c := range x.diff(run.Hash{}, root) {
				if c.New.Kind == run.KindFile {
					_, err := ReadFile(t.Context(), x.store, *c.New)
					must(t, err)
				}
			}
		}
	}
}

func TestTakeRefusesHugeFolderBeforeReading(t *testing.T) {
	for cause, fill := range map[string]func(*fixture){
		"8.0 GiB of files": func(x *fixture) {
			for i := range MaxTotalSize/MaxFileSize + 1 {
				name := fmt.Sprint("data/", i)
				x.write(files{name: ""})
				must(t, os.Truncate(x.path(name), MaxFileSize))
			}
		},
		"3 files and folders": func(x *fixture) {
			x.limit.entries = 3
			x.write(files{"data/a": "", "data/b": "", "data/c": ""})
		},
		"256 levels": func(x *fixture) { x.write(files{"data/" + strings.Repeat("d/", MaxDepth): ""}) },
		"8.0 MiB of ignore files": func(x *fixture) {
			x.write(files{"data/.gitignore": ""})
			must(t, os.Truncate(x.path("data/.gitignore"), MaxIgnoreSize+1))
		},
	} {
		x := newFixture(t, Options{}, nil)
		fill(x)
		_, err := x.Take(t.Context(), x.store)
		refused(t, err, cause, ".retakeignore", "--no-files")
		equal(t, "is ErrTooLarge", errors.Is(err, ErrTooLarge), true)
		equal(t, "calls of Put", len(x.store.puts), 0)

		x.write(files{".retakeignore": "data\n"})
		equal(t, "stored after following the advice", x.storedFiles(), []string{".retakeignore"})
	}
}

func TestDeepestFolderRoundTrips(t *testing.T) {
	content := files{strings.Repeat("d/", MaxDepth): ""}
	x := newFixture(t, Options{}, content)
	root := x.take()
	x.remove("d")
	x.restoreTo(root)
	equal(t, "restored", x.read(), content)
}

func TestOpenThroughProc(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has /proc/self/fd")
	}
	x := newFixture(t, Options{}, files{"d/a": "1"})
	held, err := os.Open(x.dir)
	must(t, err)
	f, err := Open(fmt.Sprint("/proc/self/fd/", held.Fd()), Options{})
	must(t, errors.Join(err, held.Close()))
	must(t, f.WriteFile("d/b", []byte("2")))
	root, err := f.Take(t.Context(), newMemory())
	must(t, errors.Join(err, f.Close()))
	equal(t, "root", root, x.take())
}

func TestMisuse(t *testing.T) {
	x := newFixture(t, Options{}, files{"a": "1"})
	_, err := Open(x.path("missing"), Options{})
	refused(t, err, "missing", "no such file")
	_, err = Open(x.dir, Options{Exclude: []string{"."}})
	refused(t, err, "not the folder itself")

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = x.Take(ctx, x.store)
	equal(t, "Take is canceled", errors.Is(err, context.Canceled), true)

	must(t, x.Close())
	_, err = x.Take(t.Context(), x.store)
	equal(t, "Take after Close", errors.Is(err, os.ErrClosed), true)
}
