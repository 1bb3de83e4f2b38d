package investigator

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/retake/retake/internal/agent"
	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/wire"
)

// A notebook is a tape that edits results as they pass, and lists what happened.
// Its loop is sequential.
type notebook struct {
	// edits gives a step's result, or for a decision's label the decision in force.
	// A step's name may be followed by " once".
	edits map[string]run.Result
	// tamper, if set, may change any tool's result.
	tamper func(*run.Result)

	next   http.RoundTripper
	events []run.Event
	// steps has "get_pr_diff 142" for a call and "conclusion PR #142" for a decision.
	steps []string
}

func (n *notebook) add(e run.Event) {
	e.Number = len(n.events) + 1
	n.events = append(n.events, e)
}

func (n *notebook) InForce() (run.Model, *string) { return run.Model{}, nil }

func (n *notebook) Exchanges(next http.RoundTripper) http.RoundTripper {
	n.next = next
	return n
}

func (n *notebook) RoundTrip(r *http.Request) (*http.Response, error) {
	n.add(run.Event{Exchange: &run.Exchange{}})
	return n.next.RoundTrip(r)
}

func (n *notebook) Draw(_ context.Context, r run.Runtime) (run.Runtime, error) {
	r.Value = json.RawMessage(map[string]string{run.KindUUID: `"an-id"`, run.KindNow: "1700000000000"}[r.Kind])
	n.add(run.Event{Runtime: &r})
	return r, nil
}

func (n *notebook) Tool(ctx context.Context, call run.ToolCall, perform func(context.Context, *run.ToolCall) error) (run.ToolCall, error) {
	var in pullArguments
	if err := json.Unmarshal(call.Arguments, &in); err != nil {
		return call, err
	}
	name := call.Name
	if in.ID != nil {
		name += fmt.Sprint(" ", in.ID)
	}
	err := perform(ctx, &call)
	for _, key := range []string{call.Name, name, name + " once"} {
		if r, ok := n.edits[key]; ok && (!strings.HasSuffix(key, " once") || !slices.Contains(n.steps, name)) {
			call.Result = r
		}
	}
	if n.tamper != nil {
		n.tamper(&call.Result)
	}
	n.steps = append(n.steps, name)
	n.add(run.Event{Tool: &call})
	return call, err
}

func (n *notebook) Decide(_ context.Context, d run.Decision) (run.Decision, error) {
	if r, ok := n.edits[d.Label]; ok {
		d.Decision, d.Original = r.Text(), new(d.Decision)
	}
	n.steps = append(n.steps, d.Label+" "+d.Decision)
	n.add(run.Event{Decision: &d})
	return d, nil
}

// investigate runs the script on the frozen repository, and returns its answer.
func (n *notebook) investigate(t *testing.T, tools []agent.Tool) string {
	t.Helper()
	opening, err := Opening(t.Context(), n, "", DefaultGoal)
	if err != nil {
		t.Fatal(err)
	}
	loop := agent.Loop{
		Tape: n, Model: run.Model{Format: run.FormatMessages, Name: run.ScriptedName},
		Connect: func(run.Model) agent.Connection { return agent.Scripted(Script()) },
		System:  System, Tools: tools, Decisions: true, Sequential: true,
	}
	answer, err := loop.Run(t.Context(), opening)
	if err != nil || !strings.HasPrefix(answer, "I am a scripted model") {
		t.Fatalf("after %q: %v: %s", n.steps, err, answer)
	}
	return answer
}

func gives(text string) run.Result { return run.Result{Output: run.Quote(text)} }

func frozenText(t *testing.T, name string) string {
	t.Helper()
	data, err := frozenFiles.ReadFile("frozen/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestOpening(t *testing.T) {
	for repo, want := range map[string]string{
		"":                             "checkout-service (fictional, and frozen as it stood on 2025-03-14: take that as today)",
		"https://github.com/acme/shop": "acme/shop",
	} {
		got, err := Opening(t.Context(), &notebook{}, repo, "Why?\n\nSay.")
		if err != nil {
			t.Fatal(err)
		}
		text := got[0].Content[0].Text
		if diff := cmp.Diff("Repository: "+want+"\nInvestigation: an-id, opened 2023-11-14T22:13:20Z\n\nWhy?\n\nSay.", text); diff != "" {
			t.Error(diff)
		}
		if name, goal := readOpening(text); name != strings.Fields(want)[0] || goal != "Why?\n\nSay." {
			t.Errorf("read back as %q and %q", name, goal)
		}
	}
}

func TestDemoAndItsFork(t *testing.T) {
	start := []string{toolPulls, toolCommits, "get_pr_diff 140", "get_pr_diff 138", "get_pr_diff 142"}
	base := &notebook{}
	answer := base.investigate(t, Tools(Frozen()))
	t.Log(len(base.events), answer)
	want := slices.Concat(start, []string{"hypothesis PR #142", "get_pr_comments 142", "get_pr_comments 138", "conclusion PR #142"})
	if diff := cmp.Diff(want, base.steps); diff != "" || len(base.events) > 20 {
		t.Errorf("%d events\n%s", len(base.events), diff)
	}
	contains(t, answer, "Conclusion: PR #142", "drops a prepared statement", "Less likely: #138", "after the symptom began: #144")

	at, output, err := DemoEdit(base.events)
	if err != nil || base.events[at-1].Tool.Result.Text() != frozenText(t, "142.diff") {
		t.Fatalf("DemoEdit chose event %d: %v", at, err)
	}
	if _, _, err := DemoEdit(base.events[:at-1]); err == nil {
		t.Error("DemoEdit found an edit in a run that has none")
	}

	fork := &notebook{edits: map[string]run.Result{"get_pr_diff 142": gives(output)}}
	answer = fork.investigate(t, Tools(Frozen()))
	t.Log(len(fork.events), answer)
	want = slices.Concat(start, []string{
		"get_pr_diff 143", "get_pr_diff 141", "get_pr_diff 139", "get_pr_diff 137", "get_pr_diff 136",
		"hypothesis PR #138", "get_pr_comments 138", "conclusion PR #138",
	})
	if diff := cmp.Diff(want, fork.steps); diff != "" {
		t.Error(diff)
	}
	contains(t, answer, "Conclusion: PR #138", "from 900 to 120 seconds", "Ruled out by the diff: #136, #137, #139, #140, #141, #142, #143.")
}

func TestScriptReactsToEdits(t *testing.T) {
	type edits = map[string]run.Result
	guilty, harmless := gives(frozenText(t, "142.diff")), gives(frozenText(t, "142-harmless.diff"))
	failed, nonsense := run.Result{Error: "HTTP 500"}, gives("purple monkey dishwasher")
	for name, c := range map[string]struct {
		edits      edits
		conclusion string
		// also is in the answer or among the steps.
		also string
	}{
		"a diff fails once":      {edits{"get_pr_diff 142 once": failed}, "PR #142", "get_pr_diff 142\nget_pr_diff 142"},
		"a diff always fails":    {edits{"get_pr_diff 142": failed}, "PR #138", "could not read the diff: #142"},
		"a diff is nonsense":     {edits{"get_pr_diff 142": nonsense}, "PR #138", "could not read the diff: #142"},
		"all diffs fail":         {edits{toolDiff: failed}, inconclusive, "could not read the diff: #136"},
		"all diffs are harmless": {edits{toolDiff: harmless}, inconclusive, "Ruled out by the diff: #136"},
		"the list fails":         {edits{toolPulls: failed}, "PR #142", "Support regional price rules"},
		"the list is empty":      {edits{toolPulls: {Output: json.RawMessage("[]")}}, "PR #142", ""},
		"the list is nonsense":   {edits{toolPulls: nonsense}, "PR #142", ""},
		"there is nothing":       {edits{toolPulls: gives(`{"pull_requests":[]}`), toolCommits: nonsense}, inconclusive, "no merged pull request"},
		"the history fails":      {edits{toolCommits: failed}, "PR #142", ""},
		"comments fail":          {edits{toolComments: failed}, "PR #142", ""},
		"a commit reverts": {
			edits{toolCommits: gives(`{"commits":[{"message":"Revert \"Support regional price rules (#142)\" (#146)"}]}`)},
			"PR #138", "was reverted: #142",
		},
		"a comment clears":    {edits{"get_pr_comments 142": gives("This was rolled back at once.")}, "PR #138", "hypothesis PR #142"},
		"the fault is twice":  {edits{"get_pr_diff 140": guilty}, "PR #142", "Not ruled out: #140"},
		"the fault moves":     {edits{"get_pr_diff 140": guilty, "get_pr_diff 142": harmless}, "PR #140", "Less likely: #138"},
		"the fault moves far": {edits{"get_pr_diff 136": guilty, "get_pr_diff 142": harmless}, "PR #136", ""},
		"the fault in words": {
			edits{"get_pr_diff 138": gives("Removes the prepared statement."), "get_pr_diff 142": harmless},
			"PR #138", "drops a prepared statement",
		},
		"another fault":           {edits{"get_pr_diff 142": gives("+\ttime.Sleep(time.Second)")}, "PR #142", "adds a sleep"},
		"hypothesis overruled":    {edits{labelHypothesis: gives("PR #138")}, "PR #138", "Not ruled out: #142"},
		"overruled for an unread": {edits{labelHypothesis: gives("139")}, "PR #139", "nothing in its diff"},
		"overruled for no such":   {edits{labelHypothesis: gives("#9000")}, "PR #9000", "could not read its diff"},
		"overruled for no PR":     {edits{labelHypothesis: gives("the network")}, inconclusive, `"the network", which names no`},
		"conclusion overruled":    {edits{labelConclusion: gives("PR #141")}, "PR #141", "conclusion PR #141\nget_pr_diff 141"},
	} {
		t.Run(name, func(t *testing.T) {
			n := &notebook{edits: c.edits}
			answer := n.investigate(t, Tools(Frozen()))
			contains(t, answer, "Conclusion: "+c.conclusion)
			contains(t, strings.Join(n.steps, "\n")+"\n"+answer, labelConclusion+" "+c.conclusion, c.also)
		})
	}
}

// renumbered is the frozen repository with every pull request's number raised by 500.
type renumbered struct{ frozen }

func (r renumbered) diff(ctx context.Context, n int) (string, error) {
	return r.frozen.diff(ctx, n-500)
}

func (r renumbered) comments(ctx context.Context, n int) (listing[comment], error) {
	return r.frozen.comments(ctx, n-500)
}

func TestScriptKnowsNoNumbers(t *testing.T) {
	number := regexp.MustCompile(`\b1(3[6-9]|4[0-5])\b`)
	n := &notebook{tamper: func(r *run.Result) {
		r.Output = number.ReplaceAllFunc(r.Output, func(digits []byte) []byte {
			v, _ := strconv.Atoi(string(digits))
			return []byte(strconv.Itoa(v + 500))
		})
	}}
	contains(t, n.investigate(t, Tools(renumbered{})), "Conclusion: PR #642")
}

func TestScriptDeclinesOtherWork(t *testing.T) {
	contains(t, (&notebook{}).investigate(t, nil), "--model")
}

// FuzzScript gives the script any text as the results that a mask chooses.
func FuzzScript(f *testing.F) {
	f.Add("", uint64(1<<64-1), true)
	f.Add(`{"pull_requests":[{"number":1,"state":"merged"},{"number":1,"state":"merged"},{"number":-1}]}`, uint64(1), false)
	f.Add("--- \n-Prepare\n+++ b/\n+ttl = 1 * time.ſecond", uint64(0b11100), false)
	f.Add("null", uint64(0b1010101), false)
	f.Fuzz(func(t *testing.T, text string, mask uint64, fails bool) {
		n := &notebook{tamper: func(r *run.Result) {
			if mask&1 == 1 {
				if *r = gives(text); fails {
					r.Error = text + "!"
				}
			}
			mask >>= 1
		}}
		contains(t, n.investigate(t, Tools(Frozen())), "Conclusion: ")
	})
}

func TestScriptGoesOnFromAnotherModelsCalls(t *testing.T) {
	reply := Script()(wire.Request{Tools: []wire.Tool{{Name: toolDiff}}, Messages: []wire.Message{
		{Role: "user", Content: say("It is slow.")},
		{Role: "assistant", Content: []wire.Block{
			{Type: wire.BlockToolUse, ID: "a", Name: toolPulls, Input: json.RawMessage(`{"limit":5}`)},
			{Type: wire.BlockToolUse, ID: "b", Name: toolDiff, Input: json.RawMessage(`"broken`)},
		}},
		{Role: "user", Content: []wire.Block{{Type: wire.BlockToolResult, ToolUseID: "a"}, {Type: wire.BlockToolResult, ToolUseID: "z"}}},
	}})
	if len(reply) != 2 || reply[1].Name != toolCommits || string(reply[1].Input) != `{"repo":"checkout-service"}` {
		t.Errorf("got %+v", reply)
	}
}
