package tools_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/retake/retake/internal/workspace"
)

func TestWhatAnAgentCanWriteIsNoSource(t *testing.T) {
	for path, want := range (files{
		"artifacts/n.md": "unconfirmed", "memory/candidates/n.md": "unconfirmed", "memory/rejected/n.md": "unconfirmed",
		"logs/agent-log.md": "unconfirmed", "tasks/n.md": "ok", "memory/durable/n.md": "ok",
	}) {
		d := newDesk(t, files{path: remembered("They give $9,000.", "")})
		d.read(path)
		wantEqual(t, d.statuses("It is $9,000 [source: "+path+":2]. It is $70 [source: "+path+":2]."), want+" mismatch")
		if os.Symlink(path, d.path("link.md")) == nil {
			wantEqual(t, d.statuses("It is $9,000 [source: link.md:2]."), want)
		}
	}
}

func TestOnlyWhatASnapshotHoldsIsWritten(t *testing.T) {
	d := newDesk(t, nil)
	deepest := "artifacts/" + strings.Repeat("d/", workspace.MaxDepth-2)
	wantIn(t, d.write(deepest+"x.md", "x"), "Wrote ")
	wantIn(t, d.write(deepest+"d/x.md", "x"), "error: ", "at most 32 names")
	for _, name := range []string{"git~1", "GIT~1", ".git.", ".git ", ".git:x", ".g\u200cit", "a\u0085b"} {
		wantIn(t, d.write("artifacts/"+name+"/x.md", "x"), "error: ")
	}
}

func TestAFolderThatCannotBeListedHidesOnlyItself(t *testing.T) {
	d := newShellDesk(t, files{"memory/durable/a.md": remembered("Zebra.", "")})
	wantIn(t, d.bash(`mkdir $'memory/candidates/\xff'`), "valid UTF-8")
	wantEqual(t, d.bash("ls memory/candidates | wc -l"), "0")
	d.put(files{"memory/candidates/\xff/b.md": remembered("Zebra.", "sensitivity: restricted\n")})
	wantIn(t, d.read("memory/durable/a.md"), "Zebra")
	wantEqual(t, d.bash("grep -rl Zebra ."), "./memory/durable/a.md")
}

func TestAMoveToARefusedCandidateLosesNothing(t *testing.T) {
	d := newShellDesk(t, files{"artifacts/d.md": "Draft.\n", "artifacts/m.md": remembered("Zebra.", "")})
	wantIn(t, d.bash("mv artifacts/d.md memory/candidates/"), "still there", "no front matter")
	wantEqual(t, d.file("artifacts/d.md"), "Draft.\n")
	d.bash("mv artifacts/m.md memory/candidates/")
	wantEqual(t, d.bash("ls artifacts"), "d.md")
	wantIn(t, d.file("memory/candidates/m.md"), "run: run-1")
}

func TestTheLastOfManyFilesIsChecked(t *testing.T) {
	d := newShellDesk(t, nil)
	d.bash("touch artifacts/{10..59}; echo 'So [source: no.md:1].' > artifacts/z.md")
	wantEqual(t, d.statuses(""), "artifacts/z.md=no_file")
	wantIn(t, d.bash("tee tasks/{1..403} < artifacts/z.md"), "the citations in 3 of those will not be checked")
}

func TestTheTimeCanMoveOn(t *testing.T) {
	d := newDesk(t, files{"memory/durable/a.md": remembered("Zebra.", "expires: 2025-06-01\n")})
	d.SetNow(time.Date(2025, 6, 2, 0, 0, 0, 0, time.UTC))
	wantIn(t, d.read("memory/durable/a.md"), "expired")
	d.write("memory/candidates/b.md", remembered("Yak.", ""))
	wantIn(t, d.file("memory/candidates/b.md"), "2025-06-02T00:00:00Z")
}
