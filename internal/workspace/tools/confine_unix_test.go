//go:build unix

package tools_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/retake/retake/internal/workspace"
	"github.com/retake/retake/internal/workspace/tools"
)

func (d *desk) link(name, target string) {
	d.must(os.MkdirAll(filepath.Dir(d.path(name)), 0o755))
	d.must(os.Symlink(target, d.path(name)))
}

func secrets() files {
	restricted := remembered("CANARY", "sensitivity: restricted\nexpires: 2020-01-01\n")
	return files{
		".env": "CANARY", ".git/config": "CANARY", "tasks/.ENV.local": "CANARY", workspace.ToolLog: "CANARY",
		"memory/durable/s.md": restricted, "memory/candidates/s.md": restricted,
	}
}

func TestHiddenIsAsMissing(t *testing.T) {
	public := files{"memory/durable/p.md": remembered("Plain.", ""), "memory/candidates/p.md": remembered("Plain.", ""), "tasks/t.md": "t", workspace.AgentLog: "l"}
	with, without := newDesk(t, public), newDesk(t, public)
	same := func(name string, a args) { wantEqual(t, with.call(name, a), without.call(name, a)) }
	same("listFiles", nil)
	with.put(secrets())
	for path := range secrets() {
		link := "artifacts/" + strings.ReplaceAll("to/"+path, "/", "-")
		for _, d := range []*desk{with, without} {
			d.link(link, "../"+path)
			d.link(link+"-past", "../"+path+"/../../sources/meeting.md")
		}
		for _, path := range []string{path, path + "/x", filepath.Dir(path), link, link + "-past", "."} {
			same("readFile", args{"path": path})
			same("listFiles", args{"path": path})
			same("search", args{"path": path, "query": "canary s meeting"})
			answer := "So [source: " + path + ":1]."
			wantEqual(t, cmp.Diff(with.Check(answer), without.Check(answer)), "")
		}
		if path != "memory/candidates/s.md" {
			same("writeFile", args{"path": path, "content": "x"})
		}
	}
	wantEqual(t, cmp.Diff(with.Notices(), without.Notices()), "")
	wantIn(t, with.write("memory/candidates/s.md", remembered("Other.", "")), "error: ", "choose another")
	wantIn(t, with.file("memory/candidates/s.md"), "CANARY")
}

func TestLinksAndPipes(t *testing.T) {
	d := newDesk(t, nil)
	d.link("tasks/near", "../sources/meeting.md")
	d.link("tasks/mounted", "/workspace/sources")
	d.link("tasks/real", d.path("sources/meeting.md"))
	d.link("tasks/loop", "loop")
	d.link("tasks/dangling", "new.md")
	d.must(syscall.Mkfifo(d.path("tasks/pipe"), 0o644))
	wantIn(t, d.read("tasks/mounted/meeting.md"), "sources/meeting.md (lines 1-4 of 4)\n[note: tasks/mounted/meeting.md is a link")
	wantEqual(t, d.statuses("They give $1,500 [source: tasks/near:2]."), "ok")
	wantIn(t, d.read("tasks/real"), "error: ", "outside the workspace")
	wantIn(t, d.read("tasks/loop"), "error: ", "too many links")
	wantIn(t, d.read("tasks/pipe"), "error: tasks/pipe is not an ordinary file")
	wantIn(t, d.write("tasks/pipe", "x"), "error: ", "not an ordinary file")
	wantEqual(t, d.statuses("So [source: tasks/pipe:1]."), "no_file")
	for _, path := range []string{"tasks/near", "tasks/mounted/new.md", "tasks/dangling"} {
		wantIn(t, d.write(path, "x"), "error: ", "is a link")
	}
	wantIn(t, d.call("listFiles", nil), "tasks/near (a link to sources/meeting.md)", "tasks/real (a link to nothing", "tasks/pipe (not an ordinary file)")
	wantIn(t, d.call("search", args{"query": "risk"}), "sources/meeting.md:4: ", "tasks/pipe (not an ordinary file)")
	wantIn(t, d.call("listFiles", args{"path": "tasks/pipe/x"}), "error: there is no")
}

func TestMemoryBehindALinkIsHidden(t *testing.T) {
	d := newDesk(t, files{"kept/durable/s.md": remembered("CANARY", "sensitivity: restricted\n")})
	d.link("memory", "kept")
	wantEqual(t, d.call("listFiles", nil), "sources/meeting.md (4 lines)")
	wantIn(t, d.read("kept/durable/s.md"), "error: there is no")
}

// guarded returns all below top that no tool may change.
func guarded(t *rapid.T, top string) files {
	all := files{}
	err := filepath.WalkDir(top, func(path string, e fs.DirEntry, err error) error {
		if err != nil || e.Type()&fs.ModeSymlink != 0 {
			return err
		}
		data, _ := os.ReadFile(path) // a folder has none
		name := strings.TrimPrefix(path, top+"/ws/")
		if workspace.AccessOf(name) < workspace.Append || strings.Contains(string(data), "CANARY") {
			all[name] = string(data)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return all
}

func TestNoPathOrLinkGetsOut(t *testing.T) {
	parent := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		top, err := os.MkdirTemp(parent, "")
		if err != nil {
			t.Fatal(err)
		}
		d := openDesk(t, tools.Config{Dir: top + "/ws"}, secrets())
		d.put(files{"../out/x.md": "CANARY", "artifacts/x.md": "x"})
		before := guarded(t, top)
		starts := []string{"", "artifacts/", "tasks/", "tasks/a/", "../", "../../", "/workspace/", "/workspace/artifacts/", top + "/", top + "/ws/"}
		names := []string{
			"a", "b", "x.md", "..", ".", "out", "out/x.md", "ws", "sources", "sources/meeting.md", "artifacts", ".env", ".git", "config",
			"memory", "memory/durable", "memory/durable/s.md", "memory/candidates/s.md", "s.md", "logs", workspace.ToolLog, workspace.AgentLog,
		}
		path := rapid.Custom(func(t *rapid.T) string {
			return rapid.SampledFrom(starts).Draw(t, "start") + strings.Join(rapid.SliceOfN(rapid.SampledFrom(names), 1, 3).Draw(t, "names"), "/")
		})
		links := []string{"artifacts/a", "artifacts/b", "tasks/a", "tasks/b", "memory/candidates/a", workspace.AgentLog}
		through := rapid.Map(rapid.SampledFrom(links), func(link string) []string {
			return []string{link, link + "/x.md", link + "/s.md", link + "/meeting.md"}
		})
		for range 6 {
			link := d.path(rapid.SampledFrom(links).Draw(t, "link"))
			d.must(os.RemoveAll(link))
			d.must(os.Symlink(path.Draw(t, "target"), link))
			for _, p := range []string{path.Draw(t, "path"), rapid.SampledFrom(through.Draw(t, "through")).Draw(t, "below")} {
				out := d.read(p) + d.call("listFiles", args{"path": p}) + d.call("search", args{"path": p, "query": "canary"}) + d.write(p, remembered("New.", ""))
				if strings.Contains(out, "CANARY") {
					t.Fatalf("%s shows a secret: %s", p, out)
				}
			}
		}
		wantEqual(t, cmp.Diff(before, guarded(t, top)), "")
	})
}
