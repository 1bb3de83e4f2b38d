//go:build unix

package snapshot

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/retake/retake/internal/run"
)

// drawTree stores a random tree. Its few names make two such trees clash often,
// and "a.b" sorts between "a" and what is in it.
func drawTree(t *rapid.T, m *memory, depth int) []run.Entry {
	var entries []run.Entry
	for _, name := range []string{"a", "a.b", "b"} {
		var e run.Entry
		switch kind := rapid.IntRange(0, 4).Draw(t, name); {
		case kind == 0:
			continue
		case kind == 1:
			e = link(name, rapid.SampledFrom([]string{"a", "..", "b/a"}).Draw(t, "target"))
		case kind == 2 || depth == 0:
			e = m.file(name, rapid.SampledFrom([]string{"1", "2"}).Draw(t, "content"))
			e.Mode = rapid.SampledFrom([]fs.FileMode{0o644, 0o755, 0o400}).Draw(t, "mode")
		default:
			e = m.dir(name, drawTree(t, m, depth-1)...)
			e.Mode = rapid.SampledFrom([]fs.FileMode{0o755, 0o777, 0o500}).Draw(t, "mode")
		}
		entries = append(entries, e)
	}
	return entries
}

func TestAnyFolderBecomesAnySnapshot(t *testing.T) {
	if !asOrdinaryUser(t) {
		return
	}
	rapid.Check(t, func(t *rapid.T) {
		x := newFixture(t, Options{}, nil)
		from, to := x.store.tree(drawTree(t, x.store, 2)...), x.store.tree(drawTree(t, x.store, 2)...)
		x.restoreTo(from)
		equal(t, "root after Restore", x.take(), from)

		changes := x.diff(from, to)
		equal(t, "sorted", slices.IsSortedFunc(changes, func(a, b Change) int { return strings.Compare(a.Path, b.Path) }), true)
		must(t, x.Apply(t.Context(), x.store, rapid.Permutation(changes).Draw(t, "order")))
		compared, err := x.Compare(t.Context(), x.store, from)
		must(t, err)
		equal(t, "Compare", compared, changes)
		equal(t, "root after Apply", x.take(), to)

		x.restoreTo(from)
		equal(t, "root after the way back", x.take(), from)
	})
}

func TestRestoreLeavesAloneWhatIsNotStored(t *testing.T) {
	recorded := files{".gitignore": "node_modules/\n*.pyc\n", "main.py": "old", "gen/api.py": "old", "gen/same.py": "same"}
	x := newFixture(t, Options{Exclude: []string{"var/store"}}, recorded)
	root := x.take()
	same := x.stat("gen/same.py")

	spared := files{
		".git/HEAD": "h", ".env": "e", "new/.env.local": "l", "var/store/db": "d",
		"node_modules/m/index.js": "ignored by the snapshot", "new/x.pyc": "ignored by the snapshot",
		".venv/bin/python": "ignored now", "gen/extra.py": "ignored now",
	}
	x.write(union(spared, files{".gitignore": ".venv\ngen\n", "main.py": "new", "gen/api.py": "new", "new/x.py": "", "gone/x": ""}))
	x.restoreTo(root)
	equal(t, "folder", x.read(), union(recorded, spared))
	equal(t, "an equal file is the same file", os.SameFile(same, x.stat("gen/same.py")), true)
}

func TestRestoreOverWhatIsInTheWay(t *testing.T) {
	x := newFixture(t, Options{}, files{".gitignore": "*.pyc", "pkg": "file"})
	root := x.take()
	x.remove("pkg")
	x.write(files{"pkg/cache/a.pyc": "", "pkg/z/.env": "secret"})
	refused(t, x.Restore(t.Context(), x.store, root), `"pkg/z/.env" is in the way`)
	equal(t, "after the refusal", x.read(), files{".gitignore": "*.pyc", "pkg/cache/a.pyc": "", "pkg/z/.env": "secret"})

	x.remove("pkg/z")
	x.restoreTo(root)
	equal(t, "folder", x.read(), files{".gitignore": "*.pyc", "pkg": "file"})
}

func TestRestoreOverReadOnlyAndUnreadable(t *testing.T) {
	if !asOrdinaryUser(t) {
		return
	}
	content := files{"top": "1", "ro/f": "1", "shut/inner/f": "1", "blind/f": "1"}
	x := newFixture(t, Options{}, content)
	x.chmod(0o555, "ro")
	root := x.take()
	x.chmod(0o755, "ro")
	x.write(files{"top": "2", "ro/f": "2", "ro/extra/f": "2", "shut/inner/extra": "2", "blind/extra": "2"})
	x.chmod(0, "top", "shut/inner", "shut")
	x.chmod(0o400, "ro/f", "blind")
	x.chmod(0o555, "ro/extra", "ro", ".")
	x.restoreTo(root)
	equal(t, "folder", x.read(), content)
	equal(t, "root", x.take(), root)
	equal(t, "mode of the top", x.stat(".").Mode().Perm(), 0o555)
}

func TestNothingIsWrittenThroughHardLinks(t *testing.T) {
	x := newFixture(t, Options{}, files{"content": "old", "mode": "shared"})
	x.chmod(0o755, "mode")
	root := x.take()
	x.remove("content", "mode")
	outside := newFixture(t, Options{}, files{"f": "shared"})
	mode := outside.stat("f").Mode()
	for _, name := range []string{"content", "mode", "edited"} {
		must(t, os.Link(outside.path("f"), x.path(name)))
	}
	must(t, x.WriteFile("edited", []byte("edited")))
	x.restoreTo(root)
	equal(t, "root", x.take(), root)
	equal(t, "the other name", outside.read(), files{"f": "shared"})
	equal(t, "its mode", outside.stat("f").Mode(), mode)
}

func TestRestoreKeepsOldFileIfContentIsMissing(t *testing.T) {
	x := newFixture(t, Options{}, files{"f": "old"})
	root := x.store.tree(x.store.file("f", "new"))
	delete(x.store.blobs, run.Sum([]byte("new")))
	refused(t, x.Restore(t.Context(), x.store, root), `write "f"`, "no blob")
	equal(t, "folder", x.read(), files{"f": "old"})
}

func TestRestoreRefusesProtectedNames(t *testing.T) {
	x := newFixture(t, Options{}, files{"kept": "k"})
	m := x.store
	for _, name := range []string{".git", ".GIT", ".git. ", "GIT~1", ".git::$INDEX_ALLOCATION", ".g\u200cit", "\ufeff.git"} {
		root := m.tree(m.file("a", "a"), m.dir("sub", m.dir(name, m.dir("hooks", m.file("pre-commit", "x")))))
		refused(t, x.Restore(t.Context(), m, root), "written to .git")
	}
	refused(t, x.Restore(t.Context(), m, m.tree(m.file(".envrc", "x"))), ".env files")
	equal(t, "folder", x.read(), files{"kept": "k"})
}

func TestApplyFollowsNoLink(t *testing.T) {
	outside := newFixture(t, Options{}, files{"f": "outside"})
	spared := files{".git/hooks/f": "hook", "store/f": "db", ".env": "e"}
	x := newFixture(t, Options{Exclude: []string{"store"}}, union(spared, files{"old": "-> .git/hooks", "rm": "-> .git/hooks"}))
	f := x.store.file("f", "planted")
	must(t, x.Apply(t.Context(), x.store, []Change{
		{Path: "out", New: new(link("out", outside.dir))},
		{Path: "out/f", New: &f},
		{Path: "in", New: new(link("in", ".git/hooks"))},
		{Path: "in/f", New: &f},
		{Path: "old/f", New: &f},
		{Path: "rm/f", Old: &f},
		{Path: "store/f", New: &f},
		{Path: ".env", Old: &f},
		{Path: "absent/f", Old: &f},
	}))
	equal(t, "folder", x.read(), union(spared, files{"out/f": "planted", "in/f": "planted", "old/f": "planted", "rm": "-> .git/hooks"}))
	equal(t, "outside", outside.read(), files{"f": "outside"})
	for _, path := range []string{"", "../f", outside.path("f"), "a/../../f", "a//f"} {
		refused(t, x.Apply(t.Context(), x.store, []Change{{Path: path, New: &f}}), "not a path inside the folder")
	}
}

func TestTreeBombsAreRefused(t *testing.T) {
	x := newFixture(t, Options{}, files{"kept": "k"})
	m := x.store
	nest := func(levels, width int, leaves ...run.Entry) run.Hash {
		for range levels {
			sub := m.dir("", leaves...)
			leaves = nil
			for i := range width {
				sub.Name = fmt.Sprint(i)
				leaves = append(leaves, sub)
			}
		}
		return m.tree(leaves...)
	}
	heavy, shredded := m.file("f", "x"), m.file("f", "x")
	heavy.Size = MaxFileSize
	shredded.Parts = slices.Repeat(shredded.Parts, 10_000)
	for cause, root := range map[string]run.Hash{
		"files and folders": nest(12, 10),
		"levels":            nest(MaxDepth+1, 1),
		"GiB of files":      nest(2, 10, heavy),
		"parts":             nest(3, 10, shredded),
	} {
		refused(t, x.Restore(t.Context(), m, root), cause)
		_, err := Diff(t.Context(), m, run.Hash{}, root)
		refused(t, err, cause)
		equal(t, "is ErrTooLarge", errors.Is(err, ErrTooLarge), true)
	}
	equal(t, "folder", x.read(), files{"kept": "k"})
}

func TestWriteFile(t *testing.T) {
	x := newFixture(t, Options{Exclude: []string{"store"}}, files{"run.sh": "old", "alias": "-> run.sh", "hooks": "-> .git", ".git/": ""})
	x.chmod(0o500, "run.sh")
	for _, path := range []string{"./run.sh", "alias", "new/deep/f"} {
		must(t, x.WriteFile(path, []byte(path)))
	}
	for path, cause := range map[string]string{
		"../f": "inside the folder", x.path("f"): "inside the folder", "": "inside the folder", "a\x00": "file name",
		".git/config": "written to .git", "hooks/config": "not a folder", "run.sh/f": "not a folder",
		"new": "is a folder", "store/db": "excluded",
	} {
		refused(t, x.WriteFile(path, nil), cause)
	}
	equal(t, "folder", x.read(), files{"run.sh": "./run.sh", "alias": "alias", "new/deep/f": "new/deep/f", "hooks": "-> .git", ".git/": ""})
	equal(t, "kept mode", x.stat("run.sh").Mode(), 0o500)
	equal(t, "new mode", x.stat("new/deep/f").Mode(), 0o644)
}
