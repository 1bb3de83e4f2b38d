//go:build unix

package snapshot

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/testenv"
)

// Property tests draw the same cases each time, unless -rapid.seed says otherwise.
func init() { _ = flag.Set("rapid.seed", "1") }

// memory is a Source and a Sink. It has no lock, so the race detector checks
// that a Folder makes one call at a time.
type memory struct {
	blobs map[run.Hash][]byte
	puts  [][]run.Blob
	reads int
	fail  error
}

func newMemory() *memory { return &memory{blobs: map[run.Hash][]byte{}} }

func (m *memory) Blob(_ context.Context, h run.Hash) ([]byte, error) {
	m.reads++
	data, ok := m.blobs[h]
	if !ok {
		return nil, fmt.Errorf("no blob %s", h)
	}
	return data, nil
}

func (m *memory) Put(_ context.Context, blobs []run.Blob) error {
	if m.fail != nil {
		return m.fail
	}
	blobs = slices.Clone(blobs)
	for i, b := range blobs {
		if run.Sum(b.Data) != b.Hash {
			return errors.New("blob does not have its hash")
		}
		blobs[i].Data = m.blobs[m.add(bytes.Clone(b.Data))]
	}
	m.puts = append(m.puts, blobs)
	return nil
}

func (m *memory) add(data []byte) run.Hash {
	h := run.Sum(data)
	m.blobs[h] = data
	return h
}

func (m *memory) tree(entries ...run.Entry) run.Hash { return m.add(run.Tree(entries).Encode()) }

func (m *memory) file(name, content string) run.Entry {
	return run.Entry{Name: name, Kind: run.KindFile, Mode: 0o644, Size: int64(len(content)), Parts: []run.Hash{m.add([]byte(content))}}
}

func (m *memory) dir(name string, entries ...run.Entry) run.Entry {
	return run.Entry{Name: name, Kind: run.KindDir, Mode: 0o755, Parts: []run.Hash{m.tree(entries...)}}
}

func link(name, target string) run.Entry {
	return run.Entry{Name: name, Kind: run.KindLink, Mode: fs.ModePerm, Target: target}
}

// files describes a folder. A path that ends in a slash is a folder, and
// content that starts with "-> " is a link.
type files map[string]string

// checker is what testing.T and rapid.T share.
type checker interface {
	Helper()
	Fatalf(string, ...any)
	Cleanup(func())
	Context() context.Context
}

func must(t checker, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func equal[T any](t checker, what string, got, want T) {
	t.Helper()
	if d := cmp.Diff(want, got); d != "" {
		t.Fatalf("%s (-want +got):\n%s", what, d)
	}
}

func refused(t checker, err error, words ...string) {
	t.Helper()
	for _, w := range words {
		if err == nil || !strings.Contains(err.Error(), w) {
			t.Fatalf("got error %v, want one that says %q", err, w)
		}
	}
}

// A fixture is a Folder on a scratch folder, with its store.
type fixture struct {
	*Folder
	t        checker
	dir      string
	store    *memory
	warnings []string
}

func newFixture(t checker, opts Options, content files) *fixture {
	t.Helper()
	dir, err := os.MkdirTemp("", "snapshot")
	must(t, err)
	x := &fixture{t: t, dir: dir, store: newMemory()}
	opts.Warn = func(w string) { x.warnings = append(x.warnings, w) }
	x.Folder, err = Open(dir, opts)
	must(t, err)
	t.Cleanup(func() {
		must(t, x.Close())
		must(t, filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
			if err == nil && d.IsDir() {
				err = os.Chmod(path, 0o700)
			}
			return err
		}))
		must(t, os.RemoveAll(dir))
	})
	x.write(content)
	return x
}

func (x *fixture) path(name string) string { return filepath.Join(x.dir, name) }

func (x *fixture) write(content files) {
	x.t.Helper()
	for name, text := range content {
		must(x.t, os.MkdirAll(x.path(filepath.Dir(name)), 0o755))
		if target, ok := strings.CutPrefix(text, "-> "); ok {
			must(x.t, os.Symlink(target, x.path(name)))
		} else if !strings.HasSuffix(name, "/") {
			must(x.t, os.WriteFile(x.path(name), []byte(text), 0o644))
		}
	}
}

func (x *fixture) remove(names ...string) {
	x.t.Helper()
	for _, name := range names {
		must(x.t, os.RemoveAll(x.path(name)))
	}
}

func (x *fixture) chmod(mode fs.FileMode, names ...string) {
	x.t.Helper()
	for _, name := range names {
		must(x.t, os.Chmod(x.path(name), mode))
	}
}

func (x *fixture) stat(name string) fs.FileInfo {
	x.t.Helper()
	info, err := os.Lstat(x.path(name))
	must(x.t, err)
	return info
}

// read describes the folder on disk, naming only the folders that are empty.
func (x *fixture) read() files {
	x.t.Helper()
	found := files{}
	must(x.t, filepath.WalkDir(x.dir, func(path string, d fs.DirEntry, err error) error {
		if err != nil || path == x.dir {
			return err
		}
		name := path[len(x.dir)+1:]
		delete(found, filepath.Dir(name)+"/")
		switch d.Type() {
		case fs.ModeDir:
			found[name+"/"] = ""
		case fs.ModeSymlink:
			target, err := os.Readlink(path)
			found[name] = "-> " + target
			return err
		case 0:
			data, err := os.ReadFile(path)
			found[name] = string(data)
			return err
		default:
			found[name] = "special"
		}
		return nil
	}))
	return found
}

func (x *fixture) take() run.Hash {
	x.t.Helper()
	root, err := x.Take(x.t.Context(), x.store)
	must(x.t, err)
	return root
}

func (x *fixture) restoreTo(root run.Hash) {
	x.t.Helper()
	must(x.t, x.Restore(x.t.Context(), x.store, root))
}

func (x *fixture) diff(from, to run.Hash) []Change {
	x.t.Helper()
	changes, err := Diff(x.t.Context(), x.store, from, to)
	must(x.t, err)
	return changes
}

// storedFiles takes a snapshot and lists its files and links.
func (x *fixture) storedFiles() []string {
	x.t.Helper()
	paths := []string{}
	for _, c := range x.diff(run.Hash{}, x.take()) {
		if !isDir(c.New) {
			paths = append(paths, c.Path)
		}
	}
	return paths
}

func union(all ...files) files {
	sum := files{}
	for _, f := range all {
		maps.Copy(sum, f)
	}
	return sum
}

// asOrdinaryUser reports whether the test should go on. Permissions do not bind
// root, so for root it runs the test in a child process under another user.
func asOrdinaryUser(t *testing.T) bool {
	t.Helper()
	if os.Geteuid() != 0 {
		return true
	}
	const nobody = 65534
	cmd := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.run=^"+t.Name()+"$", "-test.v")
	cmd.Dir, cmd.Env = "/", []string{}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		testenv.Missing(t, "cannot run as an ordinary user: "+err.Error())
	}
	if err != nil || !bytes.Contains(out, []byte("--- PASS: "+t.Name())) {
		t.Fatalf("as an ordinary user: %v\n%s", err, out)
	}
	return false
}
