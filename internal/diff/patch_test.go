//go:build unix

package diff_test

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/retake/retake/internal/diff"
	"github.com/retake/retake/internal/diff/difftest"
	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/snapshot"
	"github.com/retake/retake/internal/testenv"
)

// A folder maps each path to a letter (f for a file, x for an executable one, l
// for a link) followed by the content or target.
type folder map[string]string

type failer interface{ Fatalf(string, ...any) }

func must(t failer, err error) {
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func (f folder) write(t failer, dir string) {
	must(t, os.MkdirAll(dir, 0o755))
	for path, entry := range f {
		path = filepath.Join(dir, path)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if entry[0] == 'l' {
			must(t, os.Symlink(entry[1:], path))
		} else {
			must(t, os.WriteFile(path, []byte(entry[1:]), map[byte]fs.FileMode{'f': 0o644, 'x': 0o755}[entry[0]]))
		}
	}
}

func readFolder(t failer, dir string) folder {
	f := folder{}
	must(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil || info.IsDir() {
			return err
		}
		if target, err := os.Readlink(path); err == nil {
			f[path[len(dir)+1:]] = "l" + target
			return nil
		}
		data, err := os.ReadFile(path)
		f[path[len(dir)+1:]] = map[bool]string{false: "f", true: "x"}[info.Mode()&0o100 != 0] + string(data)
		return err
	}))
	return f
}

// checkPatch has git apply the patch from before to after, and returns it.
func checkPatch(ctx context.Context, t failer, scratch string, before, after folder) string {
	root, err := os.MkdirTemp(scratch, "")
	must(t, err)
	blobs := new(difftest.Blobs)
	side := func(name string, f folder) diff.Side {
		f.write(t, filepath.Join(root, name))
		open, err := snapshot.Open(filepath.Join(root, name), snapshot.Options{})
		must(t, err)
		tree, err := open.Take(ctx, blobs)
		must(t, err)
		must(t, open.Close())
		return diff.Side{Metadata: run.Metadata{ID: name, EndSnapshot: tree}}
	}
	c, err := diff.Runs(ctx, blobs, side("a", before), side("b", after))
	must(t, err)
	var patch bytes.Buffer
	must(t, diff.Patch(ctx, &patch, blobs, c))

	if patch.Len() > 0 {
		git := exec.CommandContext(ctx, "git", "apply")
		git.Dir, git.Stdin = filepath.Join(root, "a"), bytes.NewReader(patch.Bytes())
		git.Env = []string{"HOME=" + root, "GIT_CONFIG_NOSYSTEM=1", "GIT_CEILING_DIRECTORIES=" + root}
		if out, err := git.CombinedOutput(); err != nil {
			t.Fatalf("git apply: %v\n%s\n%s", err, out, &patch)
		}
	}
	if d := cmp.Diff(after, readFolder(t, filepath.Join(root, "a"))); d != "" {
		t.Fatalf("-want +got:\n%s\n%s", d, &patch)
	}
	return patch.String()
}

func TestPatchText(t *testing.T) {
	testenv.Need(t, "git")
	got := checkPatch(t.Context(), t, t.TempDir(),
		folder{"run": "fgo\n", "text": "f1\n2\n3\n4\n5"}, folder{"run": "xgo\n", "text": "f1\n2\n3\n4\nfive\n"})
	got = regexp.MustCompile(`[0-9a-f]{40}`).ReplaceAllString(got, "ID")
	const want = `diff --git a/run b/run
old mode 100644
new mode 100755
diff --git a/text b/text
index ID..ID 100644
--- a/text
+++ b/text
@@ -2,4 +2,4 @@
 2
 3
 4
-5
\ No newline at end of file
+five
`
	if d := cmp.Diff(want, got); d != "" {
		t.Errorf("-want +got:\n%s", d)
	}
}

func TestPatchTurnsEveryKindIntoEveryOther(t *testing.T) {
	testenv.Need(t, "git")
	kinds := []string{"", "f", "x", "ftext\n", "xtext\n", "fno newline", "fa\r\nb\r\n", "f\x00\x01", "x\x00\x02", "ltext", "lelsewhere", "dir"}
	before, after := folder{}, folder{}
	for i, from := range kinds {
		for j, to := range kinds {
			for f, kind := range map[*folder]string{&before: from, &after: to} {
				if path := fmt.Sprint(i, " to ", j); kind == "dir" {
					(*f)[path+"/inner"] = "finner\n"
				} else if kind != "" {
					(*f)[path] = kind
				}
			}
		}
	}
	checkPatch(t.Context(), t, t.TempDir(), before, after)
}

func TestPatchApplies(t *testing.T) {
	testenv.Need(t, "git")
	ctx, scratch := t.Context(), t.TempDir()
	names := []string{"a", "d/e/f", "with space ", "tab\there", "new\nline", `q"uo\te`, "日本語", "-dash", "b/a b/a", "dev/null"}
	line := rapid.OneOf(
		rapid.SampledFrom([]string{"a\n", "b\n", "c\n", "\n", "crlf\r\n", "-- a\n", "++ b\n", "@@\n", "\\ x\n", " \n", "no end", "\xff\n"}),
		rapid.StringMatching(`[a-z]{1,9}\n`),
	)
	rapid.Check(t, func(t *rapid.T) {
		before, after := folder{}, folder{}
		for _, name := range names {
			lines := rapid.SliceOfN(line, 0, 60).Draw(t, "lines")
			for _, f := range []folder{before, after} {
				switch kind := rapid.SampledFrom([]string{"f", "f", "f", "x", "f\x00", "l", ""}).Draw(t, "kind"); kind {
				case "":
				case "l":
					f[name] = kind + "to " + line.Draw(t, "target")
				default:
					f[name] = kind + strings.Join(lines, "")
				}
				for range rapid.IntRange(0, 4).Draw(t, "edits") {
					at := rapid.IntRange(0, len(lines)).Draw(t, "at")
					end := min(len(lines), at+rapid.IntRange(0, 2).Draw(t, "deleted"))
					lines = slices.Replace(lines, at, end, rapid.SliceOfN(line, 0, 2).Draw(t, "inserted")...)
				}
			}
		}
		checkPatch(ctx, t, scratch, before, after)
	})
}
