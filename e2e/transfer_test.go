package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/retake/retake/internal/testenv"
)

func TestArchiveLosesNothing(t *testing.T) {
	d := newDesk(t)
	d.write("stock.txt", "four\n")
	prompt := doing("cat stock.txt", `echo {last} > order.txt; printf '\0\377' > blob; ln -s blob link`)
	d.piping(prompt+"\n", "record", "--name", "bug", "--", "agent").exits(0)
	forked := d.ok("fork", "bug", "--at", "2", "--output", "none", "--name", "what-if", "--no-sandbox")
	d.newTurns()

	// Another machine, with other paths.
	other := newWorld(t)
	other = other.with(d.env...).with("RETAKE_STORE="+other.store, "HOME="+other.home)
	for _, name := range []string{"what-if", "bug"} {
		other.piping(d.ok("export", name).stdout, "import", "-").exits(0)
		want := decode[map[string]any](d.ok("show", name, "--json"))
		want["metadata"].(map[string]any)["imported"] = true
		same(t, "the run", want, decode[map[string]any](other.ok("show", name, "--json")))
		for _, event := range []string{"1", "3", "5"} {
			for _, part := range []string{"request", "response"} {
				same(t, part, d.ok("show", name, event, "--raw", part).stdout, other.ok("show", name, event, "--raw", part).stdout)
			}
		}
		for _, at := range []string{"start", "4", "end"} {
			same(t, "the files at "+at, d.filesOf(name, "--at", at), other.filesOf(name, "--at", at))
		}
	}
	same(t, "the diff", d.run("diff", "what-if", "--json").stdout, other.run("diff", "what-if", "--json").exits(1).stdout)
	other.ok("verify")

	refused := other.run("replay", "bug", "--no-sandbox").exits(2).says("never executed")
	same(t, "the output of the imported command", "", refused.stdout)
	other.run("resume", "bug", "--no-sandbox").exits(2).says("no agent that Retake can start")
	detached := other.ok("fork", "bug", "--at", "2", "--output", "x", "--no-sandbox").says("The fork is detached")
	same(t, "the output of the imported command", "", detached.stdout)
	d.wantTurns(1)
	other.ok("checkout", "what-if", "--at", "start", ".")
	same(t, "the replay", forked.stdout, other.ok("replay", "what-if", "--strict", "--no-sandbox", "--", "agent").stdout)
	d.wantTurns(0)
}

func TestDamagedImportsAreRefusedWhole(t *testing.T) {
	d := newDesk(t)
	d.recordOrder()
	archive, text := d.ok("export", "bug").stdout, d.ok("export", "bug", "--format", "json").stdout
	flip := func(at int) string { return archive[:at] + string([]byte{archive[at] ^ 1}) + archive[at+1:] }
	other := d.with("RETAKE_STORE=" + t.TempDir())
	for _, c := range []struct{ content, cause string }{
		{"", "empty"},
		{archive[:20], "cut short"},
		{archive[:len(archive)/2], "cut short"},
		{archive[:len(archive)-1], "cut short"},
		{flip(len(archive) / 2), "damaged"},
		{flip(len(archive) - 10), "damaged"},
		{text[:len(text)/2], "cut short"},
		{"[" + text + `,{"metadata":{"id":"second"},"events":[{"type":"llm_call"}]}]`, "run 2: event 1"},
		{"name,stock\nmug,4\n", "JSON"},
	} {
		d.write("runs.dat", c.content)
		r := other.run("import", "runs.dat").exits(2).says("nothing was imported from runs.dat", c.cause)
		same(t, "stdout", "", r.stdout)
		same(t, "times that the file is named", 1, strings.Count(r.stderr, "runs.dat"))
	}
	other.ok("verify", "--json").has("runs", "0", "events", "0")

	// Each file stands alone.
	d.write("good", archive)
	other.run("import", "runs.dat", "good", "--json").exits(2).has("#.id", `["bug"]`)
}

func TestCorpusRunsImport(t *testing.T) {
	t.Parallel()
	file := filepath.Join(testenv.Corpus(t), "runs", "tau-bench-airline.json")
	w := newWorld(t)
	ids := strings.Fields(w.ok("import", file).stdout)
	data, err := os.ReadFile(file)
	w.must(err)
	trajectories := gjson.GetBytes(data, "#.traj").Array()
	if len(ids) != 100 || len(trajectories) != 100 {
		t.Fatalf("%d of %d runs were imported, want 100", len(ids), len(trajectories))
	}
	type pair struct {
		Tool, Result string
		Arguments    any
	}
	total := 0
	for i, id := range ids {
		// In this file ids repeat, but each result directly follows its call.
		var want, got []pair
		messages := trajectories[i].Array()
		for n, m := range messages {
			if m.Get("role").Str == "tool" {
				call := messages[n-1].Get("tool_calls.0.function")
				want = append(want, pair{call.Get("name").Str, m.Get("content").Str, gjson.Parse(call.Get("arguments").Str).Value()})
			}
		}
		for _, e := range w.ok("show", id, "--json").get(`events.#(type=="tool_call")#`).Array() {
			got = append(got, pair{e.Get("tool").Str, e.Get("result.output").Str, e.Get("arguments").Value()})
		}
		same(t, "the tool calls of "+id, want, got)
		total += len(got)
	}
	same(t, "tool results", 577, total)
	w.ok("verify")
}
