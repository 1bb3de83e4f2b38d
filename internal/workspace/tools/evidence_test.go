package tools_test

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"testing"
)

const (
	citesPledge = "They give $1,500 [source: sources/meeting.md:2]."
	citesRisk   = "They are conservative [source: sources/meeting.md:4]."
)

func TestOnlyWhatWasShownMayBeCited(t *testing.T) {
	d := newDesk(t, nil)
	d.call("listFiles", nil)
	wantEqual(t, d.statuses(citesPledge), "not_shown")
	d.call("search", args{"query": "1500"})
	wantEqual(t, d.statuses(citesPledge+" "+citesRisk), "ok not_shown")
	wantIn(t, d.write("artifacts/brief.md", citesRisk), "broken citation sources/meeting.md:4")
	d.call("readFile", args{"path": "sources/meeting.md", "from": 4})
	d.read("artifacts/brief.md")
	const answer = citesPledge + " So it says [source: artifacts/brief.md:1]."
	wantEqual(t, d.statuses(answer), "ok unconfirmed artifacts/brief.md=ok")

	// A fork has only the calls' text, and here a source that has changed since.
	fork := newDesk(t, files{"sources/meeting.md": strings.Replace(meeting, "commit", "refuse", 1), "artifacts/brief.md": citesRisk})
	for _, call := range d.calls {
		fork.Observe(call)
	}
	wantEqual(t, fork.statuses(answer), "not_shown unconfirmed artifacts/brief.md=ok")
	wantEqual(t, strings.Join(fork.Read(), " "), "artifacts/brief.md sources/meeting.md")
}

func TestACutLineCountsWhileItsPieceIsTrue(t *testing.T) {
	filler := strings.Repeat("word ", 400)
	d := newDesk(t, files{"a.md": filler + "pays 77 " + filler})
	wantIn(t, d.call("search", args{"query": "77"}), "a.md:1: …", "pays 77", "…")
	wantEqual(t, d.statuses("It is 77 [source: a.md:1]."), "ok")
	d.put(files{"a.md": filler + "owes 77 " + filler})
	wantEqual(t, d.statuses("It is 77 [source: a.md:1]."), "not_shown")
}

func TestBashAsEvidence(t *testing.T) {
	d := newShellDesk(t, files{"memory/durable/old.md": remembered("Zebra.", "expires: 2025-01-31\n")})
	wantEqual(t, d.bash("echo 'Our risk tolerance is conservative.'; exit 3"), "Our risk tolerance is conservative.\n[exit 3]")
	wantEqual(t, d.statuses(citesRisk)+strings.Join(d.Read(), ""), "not_shown")
	d.bash("tail -n 1 sources/*.md")
	wantEqual(t, d.statuses(citesPledge+" "+citesRisk), "not_shown ok")
	wantEqual(t, strings.Join(d.Read(), " "), "sources/meeting.md")
	wantIn(t, d.bash("grep -rh Zebra ."), "memory/durable/old.md: stale memory")

	wantIn(t, d.bash("echo 'It is 9 [source: no.md:1].' > tasks/t.md; echo entry >> logs/agent-log.md"), "the command wrote tasks/t.md", "starts at line 1")
	d.read("tasks/t.md")
	wantEqual(t, d.statuses("It is 9 [source: tasks/t.md:1]."), "unconfirmed tasks/t.md=no_file")
	wantIn(t, d.bash("for i in {10..59}; do echo 7 > artifacts/$i; done"), "other files that the command wrote: 10")
	d.read("artifacts/59")
	wantIn(t, d.statuses("It is 7 [source: artifacts/59:1]."), "unconfirmed")
}

func TestBashKeepsToTheRulesOfMemory(t *testing.T) {
	const path = "memory/candidates/a.md"
	d := newShellDesk(t, nil)
	wantIn(t, d.bash("cat > "+path+" <<'END'\n"+remembered("Zebra.", "reviewed_by: Ann\n")+"END"), "Only a person reviews")
	stored := d.file(path)
	wantIn(t, stored, "run: run-1")
	wantIn(t, d.bash("echo junk | tee "+path+" memory/candidates/b.md; ln -s a.md memory/candidates/c.md"), path+" was not written", "b.md was not written", "c.md was not kept")
	wantEqual(t, d.file(path), stored)
	for _, name := range []string{"b.md", "c.md"} {
		if _, err := os.Lstat(d.path("memory/candidates/" + name)); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s: %v", name, err)
		}
	}

	secret := remembered("Zebra.", "sensitivity: restricted\n")
	d.put(files{path: secret})
	wantEqual(t, d.bash("ls memory/candidates; grep -r Zebra ."), "[exit 1]")
	d.bash("echo x > " + path)
	d.bash("rm -rf memory/candidates/*")
	wantEqual(t, d.file(path), secret)
}
