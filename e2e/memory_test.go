package e2e

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/retake/retake/internal/providertest"
)

func TestMemoryLifeCycle(t *testing.T) {
	const ( // all fictional
		claim      = "The Okafors commit $1,500 a month & no more to the 529."
		transcript = "Ada: We are considering $1,000 a month.\nAda: We commit $1,500 a month to the 529.\x1b[2J\n"
	)
	w, _ := office(t, func(turn providertest.Turn) providertest.Reply {
		switch {
		case !strings.Contains(strings.Join(turn.User, "\n"), "Remember") || len(turn.Results) > 1:
			return providertest.Reply{Text: "Done."}
		case len(turn.Results) == 0:
			return call("readFile", object{"path": "sources/t.md"})
		}
		return call("writeFile", object{"path": "memory/candidates/new-plan.md",
			"content": "---\nclaim: " + claim + "\ncitations: sources/t.md:2\nsupersedes: [old-plan]\nstatus: durable\n---\n"})
	})
	w = w.with("RETAKE_USER=Ann")
	w.write("okafor/manifest.json", "{}")
	w.write("okafor/sources/t.md", transcript)
	w.write("okafor/memory/durable/old-plan.md", "---\nclaim: They are considering $1,000 a month.\ncitations: sources/t.md:1\n---\n")
	ask := func(name, task string) { w.ok("run", "--workspace", "okafor", "--name", name, task) }
	memory := func(args ...string) result {
		return w.run(append(append([]string{"memory"}, args...), "--workspace", "okafor")...)
	}
	expect := func(path, want string, args ...string) {
		t.Helper()
		r := memory(append(args, "--json")...).exits(0)
		if got := gjson.Get(r.stdout, path+"|@ugly").Raw; got != want {
			t.Errorf("%v: %s is %s, want %s", args, path, got, want)
		}
	}

	ask("before", "Say hello.")
	ask("proposer", "Remember the plan.")
	expect("#.[id,run,sources.0.status]", `[["new-plan","proposer","ok"]]`, "ls", "--status", "candidate")
	expect("@this", "[]", "ls", "--status", "stale")
	if shown := memory("show", "new").exits(0).says(claim, `2 │ Ada: We commit`, "Contradicts", "considering $1,000"); strings.Contains(shown.stdout, "\x1b") {
		t.Error("a source's escape reached the terminal")
	}
	memory("promote", "new").exits(2).says("only reviewed")
	memory("approve", "new", "--claim", "It is $9,000 a month.").exits(2).says("--force")
	expect("[stage,reviews.0.by,reviews.0.was]", `["reviewed","Ann",`+strings.ReplaceAll(asJSON(claim), `\u0026`, "&")+`]`,
		"approve", "okafor/memory/candidates/new-plan.md", "--claim", "They give $1,500 a month.", "--supersede", "old")
	expect("[path,reviews.1.by]", `["memory/durable/new-plan.md","Bo"]`, "promote", "new", "--by", "Bo")
	memory("ls").exits(0).says("durable, stale", "superseded by new-plan")
	ask("after", "Say hello.")

	w.write("okafor/sources/t.md", "A title.\n"+transcript)
	expect("[stale,sources.0.target]", `[[],"sources/t.md:3"]`, "show", "new")
	w.write("okafor/sources/t.md", strings.Replace(transcript, "commit", "promise", 1))
	memory("show", "new").exits(0).says("have changed")
	expect("[stage,stale]", `["durable",[]]`, "approve", "new")
	expect("stage", `"rejected"`, "reject", "old")

	memory("forget", "new").exits(0).says("Removed memory/durable/new-plan.md", "id out of memory/rejected/old-plan.md", "still in logs/tool-calls.jsonl",
		"after  in its files\n", "proposer  in its files and its text", "retake rm after proposer && retake gc")
	memory("show", "new").exits(2).says("no such memory")
	expect("runs.#.id", `["after","proposer","before"]`, "forget", "old")
}
