package e2e

import (
	"crypto/rand"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/retake/retake/internal/providertest"
	"github.com/retake/retake/internal/testenv"
)

const soldOut = `{"stock": 0}`

// shopModel scripts a shop assistant that makes the given rounds of calls, then
// orders unless a result says that nothing is left. Its last words differ each
// time, so that only a replay can repeat them.
func shopModel(rounds ...[]string) func(providertest.Turn) providertest.Reply {
	arguments := map[string]string{
		"find_product": `{"query":"blue mug"}`,
		"get_price":    `{"sku":"MUG-1"}`,
		"check_stock":  `{"sku":"MUG-1"}`,
		"place_order":  `{"sku":"MUG-1","quantity":2}`,
	}
	rounds = append(rounds, []string{"place_order"})
	return func(turn providertest.Turn) providertest.Reply {
		if slices.ContainsFunc(turn.Results, func(r providertest.Result) bool { return r.Text == soldOut }) {
			return providertest.Reply{Text: "Sorry, they are sold out. " + rand.Text()}
		}
		made := 0
		for _, round := range rounds {
			if made += len(round); made > len(turn.Results) {
				reply := providertest.Reply{Thinking: "A scripted thought.", Text: "One moment…"}
				for _, name := range round {
					reply.Calls = append(reply.Calls, providertest.Call{Name: name, Arguments: arguments[name]})
				}
				return reply
			}
		}
		return providertest.Reply{Text: "Your order is placed. " + rand.Text()}
	}
}

// sdkAgent copies an agent into the project, and returns the command that runs
// it with the pinned SDKs.
func sdkAgent(w *world, source string, args ...string) []string {
	w.t.Helper()
	needSandbox(w.t)
	w.copyIn(source)
	var interpreter string
	if filepath.Ext(source) == ".py" {
		interpreter = filepath.Join(tool(w.t, "python"), "bin", "python")
	} else {
		interpreter = testenv.Need(w.t, "node")
		w.must(os.Symlink(tool(w.t, "node/node_modules"), w.path("node_modules")))
	}
	return append([]string{interpreter, filepath.Base(source)}, args...)
}

func recordAs(w *world, name string, command []string) result {
	w.t.Helper()
	return w.ok(append([]string{"record", "--name", name, "--"}, command...)...)
}

// replaysExactly checks that a run replays without drift, and prints what it
// printed before. The world must have no key.
func replaysExactly(w *world, name string, before result) result {
	w.t.Helper()
	again := w.ok("replay", name, "--strict").says("identical")
	if before.stdout == "" || !strings.HasPrefix(again.stdout, before.stdout) {
		w.t.Errorf("the replay printed something else:\n%s\n%s", before, again)
	}
	return again
}

// steps names each event of a run: a tool call by its tool, and others by type.
func steps(w *world, name string) []string {
	w.t.Helper()
	var names []string
	for _, e := range decode[struct{ Events []struct{ Type, Tool string } }](w.ok("show", name, "--json")).Events {
		if e.Tool != "" {
			e.Type = e.Tool
		}
		names = append(names, e.Type)
	}
	return names
}

func wantSteps(w *world, name, want string) {
	w.t.Helper()
	if diff := cmp.Diff(strings.Fields(want), steps(w, name)); diff != "" {
		w.t.Fatalf("events of %s (-want +got):\n%s", name, diff)
	}
}

func wantSplitAt(w *world, fork string, event int) {
	w.t.Helper()
	r := w.run("diff", fork, "--json").exits(1)
	got := decode[struct {
		First int `json:"first_divergence"`
	}](r)
	if got.First != event {
		w.t.Errorf("want the first divergence at event %d:\n%s", event, r)
	}
}

// forkSoldOut records an agent that orders, forks it at its check_stock event so
// that it does not, and replays both runs with the provider gone.
func forkSoldOut(w *world, provider *providertest.Server, command []string, events string, at int) {
	w.t.Helper()
	live := w.with(provider.Env()...)
	recorded := recordAs(live, "bug", command).says("Your order is placed.")
	wantSteps(w, "bug", events)
	if !strings.Contains(w.read("orders.jsonl"), "MUG-1") {
		w.t.Error("the recording placed no order")
	}
	project, before := w.files("."), provider.Turns()

	forked := live.ok("fork", "bug", "--at", strconv.Itoa(at), "--output", soldOut, "--name", "what-if").says("sold out")
	turns := provider.Turns()[len(before):]
	if len(turns) != 1 {
		w.t.Fatalf("the fork made %d model calls, want only the one after the edit", len(turns))
	}
	want := slices.Clone(before[len(before)-2].Results) // those before the order
	want[len(want)-1].Text = soldOut
	if diff := cmp.Diff(want, turns[0].Results); diff != "" {
		w.t.Errorf("the results that the fork sent (-want +got):\n%s", diff)
	}
	provider.Close()

	replaysExactly(w, "bug", recorded)
	replaysExactly(w, "what-if", forked)
	wantSplitAt(w, "what-if", at)
	w.run("diff", "what-if").exits(1).says("check_stock", "place_order", "orders.jsonl")
	if diff := cmp.Diff(project, w.files(".")); diff != "" {
		w.t.Errorf("replay or fork changed the project (-before +after):\n%s", diff)
	}
}

func TestExampleAgents(t *testing.T) {
	t.Parallel()
	for _, source := range []string{"examples/python/agent.py", "examples/node/agent.mjs"} {
		t.Run(filepath.Base(source), func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			provider := providertest.New(t, shopModel([]string{"find_product"}, []string{"get_price"}, []string{"check_stock"}))
			forkSoldOut(w, provider, sdkAgent(w, source),
				"llm_call find_product llm_call get_price llm_call check_stock llm_call place_order llm_call", 6)
		})
	}
}

func TestOfficialSDKs(t *testing.T) {
	t.Parallel()
	for _, agent := range []string{"sdk_agent.py", "sdk_agent.mjs"} {
		for _, api := range []string{"messages", "chat", "responses", "chained"} {
			for _, mode := range []string{"whole", "streamed"} {
				t.Run(agent+"/"+api+"/"+mode, func(t *testing.T) {
					t.Parallel()
					w := newWorld(t)
					provider := providertest.New(t, shopModel([]string{"get_price", "check_stock"}))
					forkSoldOut(w, provider, sdkAgent(w, "e2e/testdata/"+agent, api, mode),
						"llm_call get_price check_stock llm_call place_order llm_call", 3)
					for _, turn := range provider.Turns() {
						if turn.Stream != (mode == "streamed") || turn.Format != strings.Replace(api, "chained", "responses", 1) {
							t.Errorf("turn %d: format %s, stream %t", turn.N, turn.Format, turn.Stream)
						}
					}
				})
			}
		}
	}
}

func TestSDKRetriesAfterRateLimit(t *testing.T) {
	t.Parallel()
	for _, agent := range []string{"sdk_agent.py", "sdk_agent.mjs"} {
		for _, api := range []string{"messages", "chat"} {
			t.Run(agent+"/"+api, func(t *testing.T) {
				t.Parallel()
				w := newWorld(t)
				model := shopModel([]string{"check_stock"})
				provider := providertest.New(t, func(turn providertest.Turn) providertest.Reply {
					if turn.N == 2 {
						return providertest.Reply{Status: http.StatusTooManyRequests, Header: http.Header{"Retry-After-Ms": {"1"}}}
					}
					return model(turn)
				})
				recorded := recordAs(w.with(provider.Env()...), "limited", sdkAgent(w, "e2e/testdata/"+agent, api, "streamed"))
				provider.Close()

				wantSteps(w, "limited", "llm_call check_stock llm_call llm_call place_order llm_call")
				w.ok("show", "limited").says("429")
				replaysExactly(w, "limited", recorded)
			})
		}
	}
}

func TestAgentWithDotenv(t *testing.T) {
	t.Parallel()
	setUp := func(t *testing.T, args ...string) (*world, *providertest.Server, []string) {
		t.Parallel()
		w := newWorld(t)
		provider := providertest.New(t, func(providertest.Turn) providertest.Reply {
			return providertest.Reply{Text: "It is open. " + rand.Text()}
		})
		return w, provider, sdkAgent(w, "e2e/testdata/dotenv_agent.py", args...)
	}
	writeDotenv := func(w *world, url string) {
		w.write(".env", "OPENAI_API_KEY="+providertest.OpenAIKey+"\nOPENAI_BASE_URL="+url+"\n")
	}
	replays := func(w *world, provider *providertest.Server, recorded result) {
		provider.Close()
		wantSteps(w, "last", "llm_call")
		replaysExactly(w, "last", recorded)
	}

	t.Run("is recorded at the address that it names", func(t *testing.T) {
		w, provider, command := setUp(t)
		writeDotenv(w, provider.URL+"/gateway/v1")
		recorded := recordAs(w, "own", command).says(provider.URL)
		if path := provider.Turns()[0].URL.Path; path != "/gateway/v1/chat/completions" {
			t.Errorf("the provider was asked for %s", path)
		}
		replays(w, provider, recorded)
	})

	t.Run("that overrides gets advice", func(t *testing.T) {
		w, provider, command := setUp(t, "--override")
		writeDotenv(w, provider.URL+"/v1")
		recordAs(w, "unseen", command).says("It is open.", "no model call", "RETAKE_URL", "--port")
	})

	t.Run("that overrides can use RETAKE_URL", func(t *testing.T) {
		w, provider, command := setUp(t, "--override")
		writeDotenv(w, "${RETAKE_URL}/openai/v1")
		replays(w, provider, recordAs(w.with(provider.Env()...), "variable", command))
	})

	t.Run("that overrides can use a fixed port", func(t *testing.T) {
		w, provider, command := setUp(t, "--override")
		port := freePort(t)
		writeDotenv(w, "http://127.0.0.1:"+port+"/openai/v1")
		replays(w, provider, w.with(provider.Env()...).ok(append([]string{"record", "--port", port, "--"}, command...)...))
	})
}

func freePort(t *testing.T) string {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	return strconv.Itoa(l.Addr().(*net.TCPAddr).Port)
}
