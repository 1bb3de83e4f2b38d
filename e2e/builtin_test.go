package e2e

import (
	"fmt"
	"net/http"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/retake/retake/internal/providertest"
	"github.com/retake/retake/internal/testenv"
)

// detective scripts a model that lists pull requests, reads two diffs at once,
// decides, and then repeats every result after the list.
func detective(turn providertest.Turn) providertest.Reply {
	diff := func(n int) providertest.Call {
		return providertest.Call{Name: "get_pr_diff", Arguments: fmt.Sprintf(`{"repo":"checkout-service","pr_id":%d}`, n)}
	}
	switch len(turn.Results) {
	case 0:
		return providertest.Reply{Thinking: "First the list.", Calls: []providertest.Call{{Name: "get_recent_prs", Arguments: `{"repo":"checkout-service"}`}}}
	case 1:
		return providertest.Reply{Calls: []providertest.Call{diff(142), diff(999)}}
	case 3:
		return providertest.Reply{Calls: []providertest.Call{{Name: "emit_decision", Arguments: `{"decision":"PR #142","label":"cause","reasoning":"its diff"}`}}}
	}
	var heard []string
	for _, r := range turn.Results[1:] {
		heard = append(heard, r.Text[:min(len(r.Text), 200)])
	}
	return providertest.Reply{Text: "Scripted answer: " + strings.Join(heard, " | ")}
}

const detectiveEvents = `["runtime","runtime","llm_call","tool_call","llm_call","tool_call","tool_call","llm_call","decision","llm_call"]`

// conclusion returns a run's last decision.
func (w *world) conclusion(id string) string {
	w.t.Helper()
	all := w.ok("show", id, "--json").get(`events.#(type=="decision")#.decision`).Array()
	return all[len(all)-1].Str
}

func TestDemo(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	first := w.ok("demo", "--no-serve").says("scripted", "identical", "first divergence", "#142", "#138")
	if !strings.Contains(w.conclusion("demo-run"), "#142") || !strings.Contains(w.conclusion("demo-fork"), "#138") {
		t.Errorf("the runs conclude %q and %q", w.conclusion("demo-run"), w.conclusion("demo-fork"))
	}
	fork := w.ok("show", "demo-fork", "--json").has("metadata.base_run_id", "demo-run", "metadata.model", "scripted", "events.#(edited==true)#|#", "1")
	w.run("diff", "demo-fork", "--json").exits(1).has("first_divergence", fork.get("metadata.fork_point.number").Raw)
	w.ok("replay", "demo-fork", "--strict")

	listed := w.ok("ls", "--json").stdout
	w.ok("demo", "--no-serve")
	same(t, "the store after a second demo", listed, w.ok("ls", "--json").stdout)
	for _, id := range []string{"demo-fork", "demo-run"} {
		w.ok("rm", id)
		w.ok("demo", "--json").has("replay.verdict", "identical", "run.id", "demo-run", "fork.id", "demo-fork")
		w.run("diff", "demo-fork").exits(1)
	}

	// Each command that it suggests works, but for the user's own agent.
	testenv.Need(t, "sh")
	w = w.with("RETAKE_MODEL=scripted")
	suggested := 0
	for line := range strings.Lines(first.stdout) {
		if command, ok := strings.CutPrefix(line, "  retake "); ok && !strings.HasPrefix(command, "record") {
			suggested++
			if r := w.finish(w.program("sh", "-c", binary+" "+command)); r.code > 1 {
				t.Errorf("%s", r)
			}
		}
	}
	if suggested < 3 {
		t.Errorf("only %d commands are suggested", suggested)
	}
}

func TestDemoLeavesARunOfTheUsersAlone(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("chat.json", `[{"role":"user","content":"hi"},{"role":"assistant","content":"hello"}]`)
	w.ok("import", "chat.json", "--name", "demo-run")
	w.run("demo").exits(2).says("of your own")
	w.ok("show", "demo-run").says("hello")
}

func TestALiveRunNeedsAKeyBeforeAnythingIsStored(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.ok("demo", "--no-serve")
	at := w.ok("show", "demo-fork", "--json").get("metadata.fork_point.number").Raw
	w.run("investigate").exits(2).says("ANTHROPIC_API_KEY", "OPENAI_API_KEY")
	w.run("investigate", "--model", "gpt-5.2").exits(2).says("OPENAI_API_KEY")
	w.run("investigate", "--model", "hal").exits(2).says("anthropic/", "openai/")
	w.run("investigate", "--model", "scripted", "--repo", "a/b", "slow").exits(2).says("GITHUB_TOKEN")
	w.run("fork", "demo-run", "--at", at, "--output", "x").exits(2).says("ANTHROPIC_API_KEY", "--model scripted")
	w.run("fork", "demo-run", "--at", at, "--output", "x", "--detached").exits(2).says("ANTHROPIC_API_KEY")
	w.run("fork", "demo-run", "--at", at, "--decision", "x").exits(2).says("--output or --error", "use --at")
	w.run("fork", "demo-run", "--at", "999", "--output", "x").exits(2).says("from 1 to")
	decision := w.ok("show", "demo-run", "--json").get(`events.#(type=="decision").number`).Raw
	w.run("fork", "demo-run", "--at", decision, "--output", "x").exits(2).says("--decision")
	w.run("resume", "demo-run").exits(2).says("has ended")
	w.ok("ls", "--json").has("#", "3")
}

func TestInvestigateOnEachProvider(t *testing.T) {
	for model, format := range map[string]string{"claude-sonnet-4-6": providertest.Messages, "gpt-5.2": providertest.Responses, "openai/local": providertest.Chat} {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			w, p := newWorld(t), providertest.New(t, detective)
			live := w.with(p.Env()...)
			recorded := live.ok("investigate", "--model", model, "--name", "base").says("Scripted answer")
			shown := w.ok("show", "base", "--json").has("events.#.type", detectiveEvents, "metadata.status", "ok")
			same(t, "format", format, p.Turns()[0].Format)
			if !shown.get("events.6.result.error").Exists() {
				t.Errorf("the unknown pull request is no failure:\n%s", shown)
			}

			replayed := w.ok("replay", "base", "--strict").says("identical: 10 of 10")
			same(t, "the answer", recorded.stdout, replayed.stdout)
			steps := func(r result) []string {
				return slices.DeleteFunc(strings.Split(r.stderr, "\n"), func(line string) bool { return strings.HasPrefix(line, "retake:") })
			}
			same(t, "the steps, ids and times too", steps(recorded), steps(replayed))
			same(t, "model calls", 4, len(p.Turns()))

			live.ok("fork", "base", "--at", "6", "--output", "NOTHING", "--name", "output").says("NOTHING | ")
			same(t, "model calls", 6, len(p.Turns()))
			w.ok("show", "output", "--json").has("events.#.type", detectiveEvents, "events.6.id", shown.get("events.6.id").Str)
			live.ok("fork", "output", "--at", "9", "--decision", "PR #138", "--name", "decision").says("NOTHING | ", "PR #138")
			w.ok("show", "decision", "9", "--json").has("decision", "PR #138", "replaced", "PR #142")

			other, otherFormat := "anthropic/claude-opus-4-6", providertest.Messages
			if format == otherFormat {
				other, otherFormat = "openai/gpt-5.2", providertest.Responses
			}
			before := len(p.Turns())
			live.ok("fork", "base", "--at", "5", "--model", other, "--system", "Be terse.", "--name", "moved")
			for _, turn := range p.Turns()[before:] {
				same(t, "after the edit", otherFormat+" Be terse.", turn.Format+" "+turn.System)
			}
			same(t, "model calls", 3, len(p.Turns())-before)
			for _, id := range []string{"output", "decision", "moved"} {
				w.ok("replay", id, "--strict")
			}

			elsewhere := newWorld(t)
			w.ok("export", "moved", "-o", elsewhere.path("moved.retake"))
			elsewhere.ok("import", "moved.retake")
			elsewhere.ok("replay", "moved", "--strict")
		})
	}
}

func TestResumeRepeatsNoFinishedCall(t *testing.T) {
	stops := map[string]func(*testing.T, *world, chan bool){
		"step limit": func(_ *testing.T, w *world, _ chan bool) {
			w.run("investigate", "--name", "run", "--max-steps", "2").exits(2).says("retake resume run --max-steps")
		},
		"refused": func(_ *testing.T, w *world, _ chan bool) {
			w.run("investigate", "--name", "run").exits(2).says("credit balance")
		},
	}
	for name, signal := range map[string]os.Signal{"killed": os.Kill, "interrupted": os.Interrupt} {
		stops[name] = func(t *testing.T, w *world, asked chan bool) {
			if runtime.GOOS == "windows" {
				t.Skip("no signals")
			}
			j := w.start("investigate", "--name", "run")
			<-asked
			w.must(j.cmd.Process.Signal(signal))
			j.wait()
			w.ok("show", "run", "--json").has("metadata.status", "interrupted")
		}
	}
	for name, stop := range stops {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			asked := make(chan bool, 1)
			p := providertest.New(t, func(turn providertest.Turn) providertest.Reply {
				switch {
				case turn.N != 3 || name == "step limit":
					return detective(turn)
				case name != "refused":
					asked <- true
					<-t.Context().Done()
				}
				return providertest.Reply{Status: http.StatusBadRequest, Text: "credit balance is too low"}
			})
			w := newWorld(t)
			live := w.with(p.Env()...)
			stop(t, live, asked)
			ids := w.ok("show", "run", "--json").get("events.#.id").Raw
			made := len(p.Turns())

			w.run("resume", "run").exits(2).says("ANTHROPIC_API_KEY")
			live.ok("resume", "run", "--max-steps", "9").says("Scripted answer")
			same(t, "model calls in the resumed part", 2, len(p.Turns())-made)
			after := w.ok("show", "run", "--json").has("metadata.status", "ok", "metadata.totals.tool_calls", "3")
			if kept := strings.TrimRight(ids, "] \n"); !strings.HasPrefix(after.get("events.#.id").Raw, kept) {
				t.Errorf("the earlier events are not kept:\n%s", after)
			}
			w.ok("replay", "run", "--strict")
			w.ok("verify")
		})
	}
}

func TestAWrappedCommandResumes(t *testing.T) {
	d := sandboxDesk(t)
	failing := providertest.New(t, func(turn providertest.Turn) providertest.Reply {
		if turn.N == 2 {
			return providertest.Reply{Status: http.StatusBadRequest, Text: "no"}
		}
		return obey(turn)
	})
	w := d.with(failing.Env()...)
	w.run("record", "--name", "run", "--", "agent", doing("echo one >> log", "echo two >> log"))
	w.ok("show", "run", "--json").has("metadata.status", "failed")
	w.ok("resume", "run").says("Scripted answer")
	same(t, "model calls", 4, len(failing.Turns()))
	same(t, "the run's file", "one\ntwo\n", w.filesOf("run")["log"])
	same(t, "the user's file", "one\n", w.read("log"))
	w.ok("replay", "run", "--strict")
}
