package tools_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/workspace"
	"github.com/retake/retake/internal/workspace/skill"
	"github.com/retake/retake/internal/workspace/tools"
)

func TestRead(t *testing.T) {
	d := newDesk(t, files{"crlf.md": "\ufeffa\r\nb\r\n", "empty.md": "", "x.pdf": "%\x00"})
	wantEqual(t, d.call("readFile", args{"path": "/workspace/sources/meeting.md", "from": "2", "to": 3.0, "column": nil}),
		"sources/meeting.md (lines 2-3 of 4)\n2: We commit $1,500 a month to the 529.\n3: ")
	wantEqual(t, d.read("./crlf.md"), "crlf.md (lines 1-2 of 2)\n1: a\n2: b")
	wantEqual(t, d.read("empty.md"), "empty.md (0 lines)")
	wantIn(t, d.read("x.pdf"), "error: x.pdf is a binary file")
	wantIn(t, d.read("sources"), "error: sources is a folder; listFiles")
	wantIn(t, d.call("readFile", args{"path": "crlf.md", "from": 3}), "error: crlf.md has 2 lines")
	wantIn(t, d.call("readFile", args{"path": "crlf.md", "from": 2, "to": 1}), `error: "to" (1) is before`)
	d.put(files{"empty.md": strings.Repeat("b", workspace.MaxFile+1)})
	wantIn(t, d.read("empty.md"), "error: empty.md has 17 MB", "limit")
	wantIn(t, d.call("search", args{"query": "b"}), "crlf.md:2: b\n", "not searched: empty.md (too large at 17 MB), x.pdf (binary)")
	wantEqual(t, d.call("listFiles", nil), "crlf.md (2 lines)\nempty.md (too large at 17 MB)\nx.pdf (binary)\nsources/meeting.md (4 lines)")
}

func TestFollowingTheNotesGivesAllOfALongText(t *testing.T) {
	text := strings.Repeat("a short line\n", 3000) + strings.Repeat("é長", 15000) + "\nend\n"
	skills := &skill.Set{Skills: []skill.Skill{{Info: skill.Info{Name: "s"}, Files: files{"f": text}}}}
	d := openDesk(t, tools.Config{Dir: t.TempDir(), Skills: skills}, files{"long.md": text})
	rest := regexp.MustCompile(`\n\[note: .*from (\d+)(?: and column (\d+))?\]$`)
	frame := regexp.MustCompile(`(?m)^long.md .*|^\d+: |…|\n`)
	for name, a := range map[string]args{"readFile": {"path": "long.md"}, "skill": {"name": "s", "file": "f"}} {
		var got string
		for {
			out := d.call(name, a)
			if len(out) > 25<<10 {
				t.Fatalf("%s gave %d bytes", name, len(out))
			}
			got += frame.ReplaceAllString(rest.ReplaceAllString(out, ""), "")
			next := rest.FindStringSubmatch(out)
			if next == nil {
				break
			}
			if a["from"] = next[1]; name == "readFile" {
				a["column"] = next[2]
			}
		}
		wantEqual(t, got, strings.ReplaceAll(text, "\n", ""))
	}
	wantIn(t, d.call("skill", args{"name": "other"}), "error: ", "other")
}

func TestManyFiles(t *testing.T) {
	many := files{}
	for i := range 300 {
		many[fmt.Sprintf("notes/%s%03d.md", strings.Repeat("n", 100), i)] = "needle\n"
	}
	many["notes/z.md"] = strings.Repeat("filler\n", 50_000) + "needle haystack\n"
	d := newDesk(t, many)
	first := d.call("listFiles", args{"path": "notes/"})
	shown := strings.Count(first, "\n")
	wantIn(t, first, fmt.Sprintf("cut after file %d of 301; for the rest, call listFiles with from %d", shown, shown+1))
	rest := d.call("listFiles", args{"path": "notes", "from": shown + 1})
	wantEqual(t, fmt.Sprint(shown+strings.Count(rest, "\n")+1), "301")
	found := d.call("search", args{"query": "needle haystack"})
	wantIn(t, "\n"+found, "\nnotes/z.md:50001: needle haystack\n", "301 lines matched, in 301 files, and these are the best 30")
	wantIn(t, d.call("search", args{"query": "needle", "path": "sources/meeting.md"}), "no line matches")
	wantEqual(t, d.call("search", args{"query": 1500, "path": "sources/meeting.md"}), "sources/meeting.md:2: We commit $1,500 a month to the 529.")
}

func TestBadCalls(t *testing.T) {
	d := newDesk(t, nil)
	wantEqual(t, d.call("readFile", args{}), `error: bad arguments for readFile: "path" is missing; correct them and call it again`)
	wantIn(t, d.call("readFile", args{"file": "x"}), `no argument "file", only path, from, to, column`)
	wantIn(t, d.call("readFile", args{"path": "x", "from": "two"}), `"from" must be a whole number`)
	wantIn(t, d.call("readFile", args{"path": "x", "to": -1}), `"to" must be a whole number`)
	wantIn(t, d.call("writeFile", args{"path": "x", "content": args{}}), `"content" must be a string`)
	wantIn(t, d.call("search", `{"query":`), "one well-formed JSON object")
	wantIn(t, d.call("search", args{"query": ".*"}), "not a regular expression")
	wantIn(t, d.call("grep", nil), `no tool "grep"; the tools are readFile, `)
	wantIn(t, d.bash("true"), "error: bash is off")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := d.Call(ctx, &run.ToolCall{Name: "listFiles"}); !errors.Is(err, context.Canceled) {
		t.Errorf("after the end of its context, a call gave %v", err)
	}
}

func TestDefinitions(t *testing.T) {
	var names []string
	for _, tool := range tools.Definitions(true) {
		var schema jsonschema.Schema
		if err := json.Unmarshal(tool.InputSchema, &schema); err != nil {
			t.Fatal(err)
		}
		names = append(names, fmt.Sprint(tool.Name, schema.Required))
	}
	wantEqual(t, strings.Join(names, " "), "readFile[path] writeFile[path content] listFiles[] search[query] skill[name] bash[command]")
	wantEqual(t, fmt.Sprint(len(tools.Definitions(false))), "5")
}

func TestWrite(t *testing.T) {
	d := newDesk(t, files{"tasks/old.md": "x"})
	wantEqual(t, d.write("artifacts/a/b.md", "one\ntwo"), "Wrote artifacts/a/b.md (2 lines).")
	wantEqual(t, d.file("artifacts/a/b.md"), "one\ntwo")
	for path, why := range map[string]string{
		"sources/meeting.md": "read-only", "memory/durable/x.md": "read-only", "logs/tool-calls.jsonl": "read-only",
		"tasks/../manifest.json": "read-only", "../x": "outside", "/x": "outside", "artifacts": "not a folder",
		"artifacts/a": "it is a folder", "tasks/old.md/x": "tasks/old.md is not a folder", "tasks/.env": "reserved",
		"tasks/a\nb": "control character", "tasks/" + strings.Repeat("n", 256): "does not allow",
	} {
		wantIn(t, d.write(path, "x"), "error: ", why, "you may write below artifacts/")
	}
	wantIn(t, d.write("tasks/old.md", "\x00"), "error: ", "NUL")
	wantIn(t, d.write("tasks/old.md", strings.Repeat("x", workspace.MaxFile+1)), "error: ", "limit")
	wantEqual(t, d.file("tasks/old.md"), "x")

	d.must(os.Link(d.path("sources/meeting.md"), d.path("tasks/hard.md")))
	wantIn(t, d.write("tasks/hard.md", "new"), "Wrote")
	wantEqual(t, d.file("sources/meeting.md"), meeting)
}

func TestTheLogOnlyGrows(t *testing.T) {
	const old = "Earlier [source: gone.md:1]"
	d := newDesk(t, files{workspace.AgentLog: old})
	wantEqual(t, d.write(workspace.AgentLog, "two"), "Wrote logs/agent-log.md (2 lines).\n[note: the log's new entry starts at line 2]")
	wantIn(t, d.write(workspace.AgentLog, old+"\ntwo\nthree [source: x.md:1]\n"), "broken citation x.md:1")
	d.write(workspace.AgentLog, "")
	wantEqual(t, d.file(workspace.AgentLog), old+"\ntwo\nthree [source: x.md:1]\n")
	wantEqual(t, d.statuses(""), "logs/agent-log.md=no_file")

	d.put(files{workspace.AgentLog: "one\r\n"})
	d.write(workspace.AgentLog, "one\ntwo")
	wantEqual(t, d.file(workspace.AgentLog), "one\r\ntwo\n")
}

func TestProposing(t *testing.T) {
	const path = "memory/candidates/529.md"
	d := newDesk(t, nil)
	wantIn(t, d.write(path, "no front matter"), "error: "+path+" was not written", "claim:")
	wantIn(t, d.write(path, remembered("They give $1,500.", "status: durable\n")), "Wrote "+path, "Only a person reviews", "broken citation")
	wantIn(t, d.file(path), "run: run-1", "status: candidate")
	d.read("sources/meeting.md")
	wantEqual(t, d.statuses(""), path+"=ok")
	wantIn(t, d.write(path, remembered("A secret.", "sensitivity: restricted\n")), "no tool will show it")
	wantIn(t, d.read(path), "error: there is no")
}

func TestMemoryIsLabelled(t *testing.T) {
	d := newDesk(t, files{
		"memory/durable/old.md":    remembered("Zebra.", "expires: 2025-01-31\n"),
		"memory/candidates/new.md": remembered("Zebra.", "status: durable\n"),
		"memory/rejected/no.md":    remembered("Zebra.", ""),
	})
	for path, label := range map[string]string{
		"memory/durable/old.md": "stale memory: it expired after 2025-01-31", "memory/candidates/new.md": "unreviewed candidate", "memory/rejected/no.md": "rejected memory",
	} {
		wantIn(t, d.read(path), ")\n[note: "+label)
		wantIn(t, d.call("listFiles", args{"path": path}), label)
		wantIn(t, d.call("search", args{"query": "zebra"}), path+":2: claim: Zebra.\n[note: "+path+": "+label)
	}
	wantEqual(t, strings.Join(d.Notices(), "\n"), "memory/durable/old.md is stale: it expired after 2025-01-31.")
}

func FuzzCall(f *testing.F) {
	f.Add(uint8(0), `{"path":"sources/meeting.md","from":"2","column":9}`, "a (lines 1-1 of 1)\n1: x")
	f.Add(uint8(1), `{"path":"tasks/x","content":"[source: tasks/x:1]"}`, "Wrote (")
	f.Add(uint8(3), `{"query":"risk","path":"/workspace/"}`, "a:1: \n:99999999999999999999: x")
	f.Fuzz(func(t *testing.T, n uint8, arguments, result string) {
		d, all := newDesk(t, nil), tools.Definitions(true)
		call := run.ToolCall{Name: all[int(n)%len(all)].Name, Arguments: json.RawMessage(arguments)}
		d.must(d.Call(t.Context(), &call))
		if !json.Valid(call.Result.Output) {
			t.Errorf("the output is %q", call.Result.Output)
		}
		call.Result = run.Result{}
		call.Result.Output, _ = json.Marshal(result)
		d.Observe(call)
		d.Read()
		d.Check(result)
		wantEqual(t, d.file("sources/meeting.md"), meeting)
	})
}
