package e2e

import (
	"crypto/rand"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/retake/retake/internal/providertest"
	"github.com/retake/retake/internal/testenv"
)

// A fictional conversation whose server numbers every call from zero.
const shopChat = `[
{"role":"system","content":"You run a shop."},
{"role":"user","content":"Two mugs, please."},
{"role":"assistant","tool_calls":[{"id":"call_0","type":"function","function":{"name":"stock","arguments":"{\"sku\":\"MUG-1\"}"}}]},
{"role":"tool","tool_call_id":"call_0","content":"3"},
{"role":"assistant","tool_calls":[{"id":"call_0","type":"function","function":{"name":"order","arguments":"{\"sku\":\"MUG-1\",\"count\":2}"}}]},
{"role":"tool","tool_call_id":"call_0","content":"order 17"},
{"role":"assistant","content":"Ordered."},
{"role":"user","content":"And a teapot."},
{"role":"assistant","tool_calls":[{"id":"call_0","type":"function","function":{"name":"stock","arguments":"{\"sku\":\"POT-1\"}"}}]},
{"role":"tool","tool_call_id":"call_0","content":"5"}]`

// calling scripts a model that makes the given calls, one a turn, and after them
// repeats what it has been told.
func calling(calls ...providertest.Call) func(providertest.Turn) providertest.Reply {
	return func(turn providertest.Turn) providertest.Reply {
		if turn.N <= len(calls) {
			return providertest.Reply{Calls: calls[turn.N-1 : turn.N]}
		}
		var heard []string
		for _, r := range turn.Results {
			heard = append(heard, r.Text)
		}
		return providertest.Reply{Text: "Scripted: " + strings.Join(heard, ",") + " / " + turn.User[len(turn.User)-1]}
	}
}

func shopWorld(t *testing.T, calls ...providertest.Call) (*world, *providertest.Server) {
	t.Parallel()
	p := providertest.New(t, calling(calls...))
	w := newWorld(t).with(p.Env()...)
	w.write("shop.json", shopChat)
	w.ok("import", "shop.json", "--name", "shop")
	return w, p
}

func TestADetachedForkStopsForInputAndResumes(t *testing.T) {
	for _, model := range []string{"claude-sonnet-4-6", "gpt-5.2", "openai/local"} {
		t.Run(model, func(t *testing.T) {
			w, p := shopWorld(t,
				providertest.Call{Name: "stock", Arguments: `{"sku": "MUG-1"}`},
				providertest.Call{Name: "order", Arguments: `{"count":2,"sku":"MUG-1"}`},
				providertest.Call{Name: "stock", Arguments: `{"sku":"POT-2"}`})
			w.ok("fork", "shop", "--at", "2", "--output", "0", "--model", model, "--name", "f", "--json").
				has("status", "needs_input", "needs.tool", "stock", "needs.arguments", `{"sku":"POT-2"}`, "base_run_id", "shop").
				says("inferred", "POT-1", "retake resume f --input")
			first := p.Turns()[0]
			same(t, "the first request", []string{"You run a shop.", "Two mugs, please.", "0", "order", "stock"},
				slices.Concat([]string{first.System}, first.User, []string{first.Results[0].Text}, first.Tools))
			w.ok("replay", "f", "--strict")

			w.ok("rm", "shop")
			w.ok("gc")
			w.run("resume", "f").exits(2).says("POT-2", "--input")
			w.ok("resume", "f", "--input", "9", "--json").has("status", "needs_input", "needs.recorded", "And a teapot.",
				"answer", "Scripted: 0,0,order 17,9 / Two mugs, please.")
			w.ok("resume", "f", "--input", "Thanks.", "--json").has("status", "ok", "answer", "Scripted: 0,0,order 17,9 / Thanks.")
			same(t, "model calls", 5, len(p.Turns()))
			w.ok("show", "f", "--json").has("events.#(supplied==true)#.number", "[8]", "events.#(edited==true)#.number", "[2,4]")
			w.ok("replay", "f", "--strict").says("Thanks.")

			w.ok("fork", "f", "--at", "8", "--error", "closed", "--name", "g").says("closed")
			w.ok("replay", "g", "--strict")
			w.ok("verify")
		})
	}
}

func TestLenientMarksTheEvent(t *testing.T) {
	w, _ := shopWorld(t, providertest.Call{Name: "stock", Arguments: `{"sku":"POT-2"}`})
	w.ok("fork", "shop", "--at", "2", "--output", "0", "--lenient", "--name", "f").says("Scripted: 0,5", "[lenient")
	w.ok("show", "f", "4", "--json").has("lenient", "true", "result.output", "5")
}

func TestToolsFromAFileAndAForkAtTheLastResult(t *testing.T) {
	w, p := shopWorld(t)
	w.write("tools.json", "\ufeff"+`{"tools":[{"type":"function","function":{"name":"stock","description":"Counts.","parameters":{"type":"object"}}},`+"\r\n"+`{"name":"refund"}]}`)
	w.ok("fork", "shop", "--at", "7", "--output", "none", "--tools", "tools.json", "--json").has("status", "ok", "answer", "Scripted: 3,order 17,none / And a teapot.")
	same(t, "tools", []string{"stock", "refund", "order"}, p.Turns()[0].Tools)
	same(t, "description", "Counts.", gjson.GetBytes(p.Turns()[0].Body, "tools.0.description").Str)
	for text, cause := range map[string]string{`[{"name":"a"`: "not JSON", `[{}]`: "tool 1 has no name", `{"a":1}`: "an array of tools", "": "empty"} {
		w.write("tools.json", text)
		w.run("fork", "shop", "--at", "7", "--output", "none", "--tools", "tools.json").exits(2).says("--tools", cause)
	}
}

func TestAWrappedRunForksDetached(t *testing.T) {
	d := newDesk(t)
	token := rand.Text()
	d.record("base", "echo one", "echo "+token+" >> log; cat log")
	d.newTurns()
	d.ok("fork", "base", "--at", "2", "--output", "edited", "--detached", "--name", "f").says("Scripted answer [" + token + "]")
	same(t, "the first result", "edited", d.wantTurns(2)[1].Results[0].Text)
	same(t, "the tool ran once", token+"\n", d.read("log"))
	d.run("diff", "f", "--json").exits(1).has("first_divergence", "2")
	d.run("fork", "base", "--at", "2", "--output", "x", "--lenient").exits(2).says("--detached")
}

func TestRealRunsForkDetached(t *testing.T) {
	t.Parallel()
	// The model calls a declared tool with arguments never recorded, then answers.
	p := providertest.New(t, func(turn providertest.Turn) providertest.Reply {
		if turn.Results[len(turn.Results)-1].Text == "supplied" {
			return providertest.Reply{Text: "Scripted answer."}
		}
		return providertest.Reply{Calls: []providertest.Call{{Name: turn.Tools[0], Arguments: `{"new":true}`}}}
	})
	w := newWorld(t).with(p.Env()...)
	runs := w.ok("import", filepath.Join(testenv.Corpus(t), "runs", "tau-bench-airline.json"), "--json").get("#(totals.tool_calls>0)#.id").Array()
	for i, id := range runs {
		if i%8 != 0 {
			continue
		}
		tools := w.ok("show", id.Str, "--json").get(`events.#(type=="tool_call")#.number`).Array()
		at := tools[i%len(tools)]
		model := []string{"claude-sonnet-4-6", "gpt-5.2", "openai/local"}[i%3]
		w.ok("fork", id.Str, "--at", at.Raw, "--output", "edited", "--model", model, "--json").has("status", "needs_input", "needs.arguments", `{"new":true}`)
		sent := p.Turns()[len(p.Turns())-1].Results
		same(t, id.Str+": results sent", i%len(tools)+1, len(sent))
		same(t, id.Str+": the last of them", "edited", sent[len(sent)-1].Text)
		w.ok("resume", "last", "--input", "supplied", "--json").has("answer", "Scripted answer.")
		w.ok("replay", "last", "--strict")
	}
}

func TestADetachedForkFollowsItsOwnSubAgent(t *testing.T) {
	d := newDesk(t)
	testenv.Need(t, "curl")
	p := providertest.New(t, func(turn providertest.Turn) providertest.Reply {
		if len(turn.Results) == 0 {
			return providertest.Reply{Calls: []providertest.Call{{ID: "call_0", Name: "look"}}}
		}
		return providertest.Reply{Text: "Scripted: " + turn.User[0] + " heard " + turn.Results[0].Text}
	})
	// Two sub-agents with one call id, and then a call for a title.
	d.write("agents.sh", `post() { curl -s "$OPENAI_BASE_URL/chat/completions" -d '{"model":"m","messages":[{"role":"user","content":"'$1'"}'"$2"']}' >/dev/null; }
result=',{"role":"assistant","tool_calls":[{"id":"call_0","function":{"name":"look","arguments":"{}"}}]},{"role":"tool","tool_call_id":"call_0","content":"seen"}'
post A; post B; post B "$result"; post A "$result"; post title`)
	w := d.with(p.Env()...)
	w.ok("record", "--name", "base", "--", "sh", "agents.sh")
	for at, task := range map[string]string{"3": "B", "5": "A"} {
		w.ok("fork", "base", "--at", at, "--output", "edited", "--detached", "--json").has("status", "ok", "answer", "Scripted: "+task+" heard edited")
	}
}
