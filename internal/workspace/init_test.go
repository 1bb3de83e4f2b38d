package workspace_test

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/retake/retake/internal/workspace"
)

func tree(files map[string]string) fstest.MapFS {
	tree := fstest.MapFS{}
	for path, text := range files {
		tree[path] = &fstest.MapFile{Data: []byte(text)}
	}
	return tree
}

func plainFolder(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	if err := os.CopyFS(dir, tree(files)); err != nil {
		t.Fatal(err)
	}
	return dir
}

// contents returns each file's text, and "" for each folder.
func contents(t *testing.T, dir string) map[string]string {
	t.Helper()
	all := map[string]string{}
	err := fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		var data []byte
		if err == nil && entry.Type().IsRegular() {
			data, err = os.ReadFile(filepath.Join(dir, path))
		}
		all[path] = string(data)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return all
}

func initIn(t *testing.T, dir string, from fs.FS, want workspace.Outcome) workspace.InitReport {
	t.Helper()
	report, err := workspace.Init(t.Context(), dir, from)
	if err != nil || report.Outcome != want {
		t.Fatalf("got %q, %v; want %q", report.Outcome, err, want)
	}
	if _, err := workspace.Find(dir); err != nil {
		t.Fatal(err)
	}
	return report
}

func sample() fstest.MapFS {
	return tree(map[string]string{"manifest.json": `{"files": []}`, "client/a.md": "A", "sources/notes/b.md": "B"})
}

func TestInitMakesAndCompletes(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "clients", "new")
	initIn(t, dir, nil, workspace.Created)
	if info, err := os.Stat(dir); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o700 {
		t.Errorf("the folder is not private: %v, %v", info, err)
	}
	before := contents(t, dir)
	if err := os.Remove(filepath.Join(dir, workspace.Candidates)); err != nil {
		t.Fatal(err)
	}
	report := initIn(t, dir, nil, workspace.Existing)
	if d := cmp.Diff([]string{"memory/candidates/"}, report.Added) + cmp.Diff(before, contents(t, dir)); d != "" {
		t.Error(d)
	}
}

func TestInitCopiesIntoAnEmptyFolderOnly(t *testing.T) {
	dir := t.TempDir()
	initIn(t, dir, sample(), workspace.Created)
	before := contents(t, dir)
	if _, has := before[workspace.Artifacts]; !has || before["sources/notes/b.md"] != "B" {
		t.Errorf("made %v", before)
	}
	if _, err := workspace.Init(t.Context(), dir, sample()); err == nil || !strings.Contains(err.Error(), "not empty") {
		t.Errorf("a second copy: %v", err)
	}
	if d := cmp.Diff(before, contents(t, dir)); d != "" {
		t.Error(d)
	}
}

func TestInitLeavesNothingHalfMade(t *testing.T) {
	faulty := sample()
	faulty["tasks"] = &fstest.MapFile{}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	for ctx, from := range map[context.Context]fs.FS{t.Context(): faulty, cancelled: sample()} {
		dir := filepath.Join(t.TempDir(), "new")
		if _, err := workspace.Init(ctx, dir, from); err == nil {
			t.Error("no error")
		}
		if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("left %v", contents(t, dir))
		}
	}
}

func TestInitAdoptsInPlace(t *testing.T) {
	own := map[string]string{
		"R&D notes/día 1.txt": "abc", "scan.pdf": "%PDF\x00", "tasks/mine.md": "Mine", "memory/mine.md": "Mine", "logs/agent-log.md": "Kept",
		".env.local": "KEY=dummy", "sub/.env": "KEY=dummy", ".git/config": "[core]", "huge.txt": strings.Repeat("a", workspace.MaxFile+1),
	}
	dir := plainFolder(t, own)
	report := initIn(t, dir, nil, workspace.Adopted)
	after := contents(t, dir)
	for path, text := range own {
		if after[path] != text {
			t.Errorf("%s has changed", path)
		}
	}
	index, err := workspace.ReadIndex(os.DirFS(dir))
	if err != nil {
		t.Fatal(err)
	}
	var listed []string
	for _, entry := range index.Files {
		listed = append(listed, entry.Path)
	}
	unreadable := []workspace.Unreadable{{Path: "huge.txt", Reason: "17 MB, and the limit for a text is 16 MiB"}, {Path: "scan.pdf", Reason: "binary, and not text"}}
	if d := cmp.Diff([]string{"R&D notes/día 1.txt", "huge.txt", "scan.pdf", "tasks/mine.md"}, listed) + cmp.Diff(unreadable, report.Unreadable); d != "" {
		t.Fatal(d)
	}
	if first := index.Files[0]; first.SHA256 != "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad" || first.Date == "" {
		t.Errorf("the entry is %+v", first)
	}
	for _, path := range []string{"tasks/mine.md", "memory/mine.md", "logs/agent-log.md"} {
		if !strings.Contains(strings.Join(report.Warnings, "\n"), path) {
			t.Errorf("no warning of %s: %q", path, report.Warnings)
		}
	}
}

func TestInitFollowsNoLinkOut(t *testing.T) {
	dir, outside := t.TempDir(), plainFolder(t, map[string]string{"a.md": "A"})
	if err := os.Symlink(outside, filepath.Join(dir, "elsewhere")); err != nil {
		t.Skip("this system makes no links:", err)
	}
	report := initIn(t, dir, nil, workspace.Adopted)
	if d := cmp.Diff([]workspace.Unreadable{{Path: "elsewhere", Reason: "a link to nothing in this folder"}}, report.Unreadable); d != "" {
		t.Error(d)
	}
}

func TestInitRefusesWhatIsInTheWay(t *testing.T) {
	for _, c := range []struct {
		files map[string]string
		want  string
	}{
		{map[string]string{"manifest.json": `{"manifest_version": 3}`, "client/app.js": ""}, "of another kind"},
		{map[string]string{"manifest.json": `{"files": [{"path": "a.js"}]}`}, "of another kind"},
		{map[string]string{"manifest.json": `[1]`}, "of another kind"},
		{map[string]string{"manifest.json": "{\n\"files\": [,\n]}"}, "not JSON: line 2"},
		{map[string]string{"manifest.json/a": ""}, "manifest.json is a folder"},
		{map[string]string{"artifacts": "A list."}, "artifacts is a file"},
		{map[string]string{"sources/notes": "A note."}, "sources/notes is a file"},
		{map[string]string{"logs/agent-log.md/a": ""}, "logs/agent-log.md is a folder"},
	} {
		dir := plainFolder(t, c.files)
		before := contents(t, dir)
		if _, err := workspace.Init(t.Context(), dir, nil); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%v: got %v, want %q", c.files, err, c.want)
		}
		if d := cmp.Diff(before, contents(t, dir)); d != "" {
			t.Errorf("%v: %s", c.files, d)
		}
	}
}
