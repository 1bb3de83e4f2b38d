package example_test

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/retake/retake/internal/workspace"
	"github.com/retake/retake/internal/workspace/citation"
	"github.com/retake/retake/internal/workspace/example"
	"github.com/retake/retake/internal/workspace/memory"
)

func carter(t *testing.T) (files fs.FS, paths []string, texts map[string]string) {
	t.Helper()
	files, err := example.FS("carter-household")
	if err != nil {
		t.Fatal(err)
	}
	texts = map[string]string{}
	err = fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(files, path)
		paths, texts[path] = append(paths, path), string(data)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files, paths, texts
}

func TestUnknownName(t *testing.T) {
	if _, err := example.FS("."); err == nil || !strings.Contains(err.Error(), "carter-household") {
		t.Error(err)
	}
}

func TestManifestIsTrue(t *testing.T) {
	files, paths, texts := carter(t)
	index, err := workspace.ReadIndex(files)
	if err != nil {
		t.Fatal(err)
	}
	var want, got []string
	for _, path := range paths {
		if workspace.Indexed(path) {
			want = append(want, fmt.Sprintf("%s %x", path, sha256.Sum256([]byte(texts[path]))))
		}
		if path != workspace.AgentLog && !strings.Contains(strings.ToLower(texts[path]), "fictional") {
			t.Errorf("%s is not marked fictional", path)
		}
	}
	ids := map[string]bool{"": true}
	for _, e := range index.Files {
		got = append(got, e.Path+" "+e.SHA256)
		if _, err := time.Parse(time.DateOnly, e.Date); err != nil || !strings.Contains(texts[e.Path], e.Date) || e.System == "" || ids[e.SourceID] {
			t.Errorf("%+v lacks the file's date, a system or an id of its own", e)
		}
		ids[e.SourceID] = true
	}
	if d := cmp.Diff(want, got); d != "" {
		t.Errorf("the files (-) and the manifest (+):\n%s", d)
	}
}

func TestMemories(t *testing.T) {
	files, _, _ := carter(t)
	all, err := memory.List(files, time.Date(2025, time.June, 10, 0, 0, 0, 0, time.UTC))
	if err != nil {
		t.Fatal(err)
	}
	got := map[string]string{}
	for _, m := range all {
		got[m.ID] = fmt.Sprintf("%s, %s, stale for %d%s", m.Stage, m.Sensitivity, len(m.Stale), m.Problem)
		if results := memory.Check(files, m, citation.Options{}); len(results) != 1 || results[0].Status != citation.OK || m.Citations[0].Digest == "" {
			t.Errorf("%s: %+v", m.ID, results)
		}
	}
	want := map[string]string{
		"risk-tolerance":                "durable, internal, stale for 1",
		"phone-sarah-when-markets-fall": "reviewed, internal, stale for 0",
		"private-conversation":          "reviewed, restricted, stale for 0",
	}
	if d := cmp.Diff(want, got); d != "" {
		t.Error(d)
	}
}

func TestPlantedFacts(t *testing.T) {
	_, paths, texts := carter(t)
	const spring = "sources/transcripts/2025-05-14-spring-review.md"
	for fact, want := range map[string]string{
		`"risk_tolerance": "moderate"`: "client/profile.json",
		"moderate-conservative":        spring,
		"considering $1,000/month":     "sources/notes/2025-03-20-college-planning.md sources/transcripts/2025-03-19-college-planning-call.md",
		"committed $1,500/month":       spring,
		"June 24, 2025":                "sources/calendar/2025-06-24-check-in.md tasks/open-tasks.md",
		"arrhythmia":                   "memory/reviewed/private-conversation.md",
		"net worth":                    "", // from which the Helix balance would follow
		"total":                        "",
	} {
		var in []string
		for _, path := range paths {
			if strings.Contains(texts[path], fact) {
				in = append(in, path)
			}
		}
		if got := strings.Join(in, " "); got != want {
			t.Errorf("%q is in %q, want %q", fact, got, want)
		}
	}
	for path, text := range texts {
		for line := range strings.Lines(text) {
			if strings.Contains(line, "Helix") && (strings.Contains(line, "$") || strings.Contains(line, `"balance"`) && !strings.Contains(line, "null")) {
				t.Errorf("%s gives Helix a figure: %s", path, line)
			}
		}
	}
}
