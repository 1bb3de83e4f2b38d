package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/retake/retake/internal/providertest"
	"github.com/retake/retake/internal/testenv"
)

// These zones are 26 hours apart, so it is always a later day in the second.
const (
	zoneToday    = "TZ=Etc/GMT+12"
	zoneTomorrow = "TZ=Etc/GMT-14"
)

// A codingAgent is a real agent from npm, with what a script must know to drive it.
type codingAgent struct {
	command []string
	key     string // the variable that it reads its key from
	// shell and write make calls to its own tools.
	shell func(command string) providertest.Call
	write func(path, line string) providertest.Call
}

func claudeCode(args ...string) codingAgent {
	call := func(name string, arguments map[string]string) providertest.Call {
		return providertest.Call{Name: name, Arguments: asJSON(arguments)}
	}
	return codingAgent{
		command: slices.Concat([]string{"claude"}, args, []string{"-p", "Order two mugs.", "--allowedTools", "Bash,Write"}),
		key:     "ANTHROPIC_API_KEY",
		shell:   func(command string) providertest.Call { return call("Bash", map[string]string{"command": command}) },
		write: func(path, line string) providertest.Call {
			return call("Write", map[string]string{"file_path": path, "content": line + "\n"})
		},
	}
}

// codex drives the default model's one tool, which runs JavaScript that calls the others.
func codex(args ...string) codingAgent {
	call := func(name string, argument any) providertest.Call {
		return providertest.Call{Name: "exec", Arguments: fmt.Sprintf("text(await tools.%s(%s))", name, asJSON(argument))}
	}
	return codingAgent{
		command: slices.Concat([]string{"codex", "exec", "--sandbox", "danger-full-access"}, args, []string{"Order two mugs."}),
		key:     "CODEX_API_KEY",
		shell:   func(command string) providertest.Call { return call("exec_command", map[string]string{"cmd": command}) },
		write: func(path, line string) providertest.Call {
			return call("apply_patch", "*** Begin Patch\n*** Add File: "+path+"\n+"+line+"\n*** End Patch")
		},
	}
}

func asJSON(v any) string {
	data, _ := json.Marshal(v) // strings, and maps of them
	return string(data)
}

// model scripts the agent to read the stock (event 2), write its answer to a
// file, and print that file, so that a replay's own copy of it goes on the wire.
func (a codingAgent) model(dir string) func(providertest.Turn) providertest.Reply {
	return func(turn providertest.Turn) providertest.Reply {
		reply := providertest.Reply{Thinking: "A scripted thought.", Text: "One moment."}
		switch len(turn.Results) {
		case 0:
			reply.Calls = append(reply.Calls, a.shell("cat stock.txt"))
		case 1:
			answer := "ordered"
			if strings.Contains(turn.Results[0].Text, "stock 0") {
				answer = "sold out"
			}
			reply.Calls = append(reply.Calls, a.write(filepath.Join(dir, "answer.txt"), answer))
		case 2:
			reply.Calls = append(reply.Calls, a.shell("cp answer.txt copy.txt && cat copy.txt"))
		default:
			reply.Text = "The scripted work is done."
		}
		return reply
	}
}

// needOnlyLoopback refuses to go on where the agents could call their makers.
func needOnlyLoopback(t *testing.T) {
	t.Helper()
	interfaces, err := net.Interfaces()
	if err != nil {
		t.Fatal(err)
	}
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 {
			t.Fatalf("interface %s is up; run this through scripts/test agents, which leaves only loopback", i.Name)
		}
	}
}

func commitAll(w *world, message string) {
	w.t.Helper()
	git := testenv.Need(w.t, "git")
	for _, args := range [][]string{
		{"init", "--quiet"},
		{"add", "--all"},
		{"-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "--quiet", "--message", message},
	} {
		w.finish(w.program(git, args...)).exits(0)
	}
}

func TestCodingAgents(t *testing.T) {
	optIn(t, "agents")
	needOnlyLoopback(t)

	// A case's settings name the provider at url. Without any, the variables do.
	claudeSettings := func(url string) string { return `{"env": {"ANTHROPIC_BASE_URL": "` + url + `"}}` }
	tests := []struct {
		name     string
		agent    codingAgent
		settings func(w *world, url string)
	}{
		{"claude", claudeCode(), nil},
		{"claude with user settings", claudeCode(), func(w *world, url string) {
			w.write(filepath.Join(w.home, ".claude", "settings.json"), claudeSettings(url))
		}},
		{"claude with project settings and its own flag", claudeCode("--settings", "mine.json"), func(w *world, url string) {
			w.write(".claude/settings.json", claudeSettings(url))
			w.write("mine.json", `{"model": "my-own-model"}`)
		}},
		{"codex", codex(), nil},
		{"codex with openai_base_url", codex(), func(w *world, url string) {
			w.write(filepath.Join(w.home, ".codex", "config.toml"), fmt.Sprintf("openai_base_url = %q\n", url+"/v1"))
		}},
		{"codex with its own provider", codex("-c", "model_provider=mine"), func(w *world, url string) {
			w.write(filepath.Join(w.home, ".codex", "config.toml"),
				fmt.Sprintf("[model_providers.mine]\nname = 'Mine'\nenv_key = 'CODEX_API_KEY'\nbase_url = %q\n", url+"/v1"))
		}},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			t.Parallel()
			needSandbox(t)
			w := newWorld(t).with(zoneToday, "PATH="+tool(t, "agents/node_modules/.bin")+":"+os.Getenv("PATH"))
			provider := providertest.New(t, tt.agent.model(w.dir))
			live := w.with(tt.agent.key + "=" + providertest.OpenAIKey)
			if tt.settings == nil {
				live = live.with(provider.Env()...)
			} else {
				tt.settings(w, provider.URL)
			}
			w.write("stock.txt", "stock 3\n")
			commitAll(w, "Count the stock")

			recordAs(live, "base", tt.agent.command).says("The scripted work is done.", provider.URL)
			wantFile(w, "base", "copy.txt", "ordered\n")
			if model := provider.Turns()[0].Model; slices.Contains(tt.agent.command, "mine.json") && model != "my-own-model" {
				t.Errorf("the user's --settings was lost: the model is %s", model)
			}

			w.must(os.Remove(w.path("answer.txt")))
			before := len(provider.Turns())
			live.ok("fork", "base", "--at", "2", "--output", "stock 0", "--name", "what-if")
			if calls := len(provider.Turns()) - before; calls != before-1 {
				t.Errorf("the fork made %d model calls, want the %d after the edit", calls, before-1)
			}
			wantFile(w, "what-if", "copy.txt", "sold out\n")
			wantSplitAt(w, "what-if", 2)
			if tt.settings == nil {
				live.ok("fork", "base", "--at", "2", "--output", "stock 0", "--name", "moved", "--no-sandbox")
				wantFile(w, "moved", "copy.txt", "sold out\n")
			}
			provider.Close()

			replaysButForTimes(w, "base")
			replaysButForTimes(w, "what-if")
			w.write("later.txt", "More work.\n")
			commitAll(w, "Go on working")
			replaysButForTimes(w.with(zoneTomorrow), "base")
			if tt.settings == nil {
				replaysButForTimes(w, "base", "--no-sandbox")
			}
			if _, err := os.Stat(w.path("answer.txt")); err == nil {
				t.Error("a replay or fork wrote answer.txt in the user's folder")
			}
		})
	}
}

// wantFile checks a file of a run's last snapshot.
func wantFile(w *world, run, name, want string) {
	w.t.Helper()
	dir := filepath.Join(w.t.TempDir(), "checkout")
	w.ok("checkout", run, dir)
	if got := w.read(filepath.Join(dir, name)); got != want {
		w.t.Errorf("%s of %s holds %q, want %q", name, run, got, want)
	}
}

// replaysButForTimes checks that a replay matches every request, and that its
// tool results differ in nothing but Codex's wall times and chunk ids.
func replaysButForTimes(w *world, run string, flags ...string) {
	w.t.Helper()
	r := w.ok(append([]string{"replay", run, "--json"}, flags...)...).says("The scripted work is done.")
	got := decode[struct {
		Matched, Total int
		Drift          []struct {
			Recorded, Got struct{ Output json.RawMessage }
		}
		Files []string `json:"changed_files"`
	}](r)
	if got.Total == 0 || got.Matched != got.Total || len(got.Files) != 0 {
		w.t.Errorf("want every request matched, and the same final files:\n%s", r)
	}
	volatile := regexp.MustCompile(`(Wall time|wall_time_seconds|chunk_id)\W+[0-9a-f.-]+`)
	for _, d := range got.Drift {
		recorded, replayed := volatile.ReplaceAll(d.Recorded.Output, nil), volatile.ReplaceAll(d.Got.Output, nil)
		if len(recorded) == 0 || !bytes.Equal(recorded, replayed) {
			w.t.Errorf("want no drift but times and ids:\n%s", r)
		}
	}
}
