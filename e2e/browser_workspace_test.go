package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/retake/retake/internal/browsertest"
	"github.com/retake/retake/internal/providertest"
	"github.com/retake/retake/internal/workspace"
)

const (
	// talk is a fictional transcript whose line 61 is far below the first screen.
	talk     = "sources/talk.md"
	talkLine = "Ann: We will put $1,500 a month into the 529."

	askButton  = "#ask button.primary"
	markedLine = ".files .m-marked"
)

// client writes a small fictional workspace in a folder of the project.
func (w *world) client(dir string) {
	w.t.Helper()
	w.write(dir+"/manifest.json", "{}")
	w.write(dir+"/"+talk, strings.Repeat("Bob: Nice weather.\n", 60)+talkLine+"\nBob: Earlier we had said $1,000 a month.\n")
	w.write(dir+"/.env", "KEY=hidden-key\n")
	w.memory(dir, "durable/old-plan", "They had said $1,000 a month.", talk+":62")
	w.memory(dir, "candidates/new-plan", "They put $1,500 a month into the 529.", talk+":61", "conflicts: [old-plan]", "why: Ann said so.")
}

func (w *world) memory(dir, name, claim, cites string, more ...string) {
	w.t.Helper()
	w.write(dir+"/memory/"+name+".md", "---\nclaim: "+asJSON(claim)+"\ncitations:\n  - "+cites+"\n"+strings.Join(append(more, "---\n"), "\n"))
}

// citing reads the transcript, writes a brief, and answers with one good citation and one of a line that is not there.
func citing(turn providertest.Turn) providertest.Reply {
	if len(turn.Results) == 0 {
		return call("readFile", object{"path": talk, "from": 61, "to": 62})
	}
	amount := "$" + strings.Fields(strings.SplitN(turn.Results[0].Text, "$", 2)[1])[0]
	claim := "They put " + amount + " a month in [source: " + talk + ":61]."
	if len(turn.Results) == 1 {
		return call("writeFile", object{"path": "artifacts/brief.md", "content": "# Brief\n\n" + claim + "\n"})
	}
	return say(claim + "\n\nThey own a boat [source: " + talk + ":99].")
}

// cited returns a world in which the run "asked" has worked in the workspace "ann".
func cited(t *testing.T) *world {
	t.Helper()
	t.Parallel()
	w := newWorld(t).with(providertest.New(t, citing).Env()...)
	w.client("ann")
	w.run("run", "--workspace", "ann", "--name", "asked", "How much goes into the 529?").says("$1,500")
	return w
}

func memoryCard(group, id string) string { return "#" + group + ` .memory[data-id="` + id + `"]` }

func seesMarked(p *browsertest.Page, lines ...string) {
	p.SeesAll(markedLine, lines...)
	p.Until(`(box => box.top >= 0 && box.bottom <= innerHeight)(document.querySelector(%s).getBoundingClientRect())`, markedLine)
}

func TestBrowserReviewsMemory(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.client("ann")
	w.memory("ann", "candidates/boat", "The boat cost $9,000.", talk+":61")
	w.memory("ann", "reviewed/weather", "The weather is nice.", talk+":1", "expires: 2020-01-01")
	w.write("ann/memory/candidates/torn.md", "---\nclaim: [\n")
	s := w.server()
	p := w.browse(s.url)
	p.Click(".places a", "Workspaces")
	p.Click(".shelf a", "2 to review")

	plan, boat := memoryCard("candidates", "new-plan"), memoryCard("candidates", "boat")
	p.Sees(plan+" .source", talk+":61", "checked", talkLine)
	p.Sees(plan+" .rival", "Contradicts", "They had said $1,000 a month.")
	p.Sees(boat+" .source", "broken", "9,000")
	p.Sees(memoryCard("reviewed", "weather"), "Stale: it expired after 2020-01-01")
	p.Sees("#unreadable", "memory/candidates/torn.md")

	p.Click(plan+" button", "Approve")
	p.Sees(plan+" [role=alert]", "Give your name")
	p.Fill("#reviewer", "Dana")
	p.Fill(boat+" [name=note]", "No boat was named.")
	p.Click(plan+" summary", "Correct it")
	p.Fill(plan+" [name=claim]", "Ann committed $1,500 a month to the 529.")
	p.Fill(plan+" [name=note]", "Heard it too.")
	p.Click(plan + " .check [name=supersedes]")

	// Neither a run that holds the workspace nor a changed file loses what was typed.
	release, err := workspace.Lock(t.Context(), w.path("ann"), nil)
	w.must(err)
	p.Click(plan+" button", "Approve")
	p.Sees(plan+" [role=alert]", "A run is writing in the workspace ann")
	release()
	w.write("ann/memory/candidates/new-plan.md", w.read("ann/memory/candidates/new-plan.md")+"Added by hand.\n")
	p.Click(plan+" button", "Approve")
	p.Sees(plan, "changed since it was shown", "Added by hand.")
	p.Click(plan+" button", "Approve")
	plan = memoryCard("reviewed", "new-plan")
	p.Sees(plan, "Ann committed $1,500", "Approved by Dana, 20", "Heard it too.", "corrected from")
	p.Sees(memoryCard("durable", "old-plan"), "Stale: it was superseded by new-plan")

	p.Click(boat+" button", "Approve")
	p.Sees(boat+" [role=alert]", "a broken citation")
	p.Click(boat+" button", "Reject")
	p.Sees(memoryCard("rejected", "boat"), "Rejected by Dana", "No boat was named.")
	p.Sees("#candidates", "No candidate awaits review")

	p.Reload()
	p.Sees("#reviewer", "Dana")
	p.Click(plan + " .amend > summary")
	p.Click(plan+" button", "Promote")
	p.Sees(memoryCard("durable", "new-plan"), "Promoted by Dana")
	if text := w.read("ann/memory/durable/new-plan.md"); !strings.Contains(text, "Dana") {
		t.Errorf("the file does not name its reviewer:\n%s", text)
	}
	p.Click(memoryCard("durable", "new-plan") + " .path")
	p.Click(".files a.cite", talk+":61")
	seesMarked(p, talkLine)
}

func TestBrowserAsksInAWorkspaceAndFollowsUp(t *testing.T) {
	t.Parallel()
	gate := make(chan struct{})
	provider := providertest.New(t, func(turn providertest.Turn) providertest.Reply {
		if len(turn.Results) > 0 {
			select {
			case <-gate:
			case <-t.Context().Done():
			}
		}
		if strings.Contains(turn.User[len(turn.User)-1], "Who said so?") {
			return say("Ann did [source: " + talk + ":61].")
		}
		return citing(turn)
	})
	w := newWorld(t).with(provider.Env()...)
	w.client("ann")
	p := w.browse(w.serve() + "/workspaces/ann")
	p.Fill("#ask textarea", "How much goes into the 529?")
	p.Click(".entries a", "sources")
	p.Sees(".entries a", "talk.md")
	p.Sees("#ask textarea", "How much goes into the 529?")
	p.Click(askButton)
	p.Sees(card("", 2), "readFile")
	p.Sees("#ending .working")
	close(gate)
	p.Sees("#answer", "They put $1,500 a month in")
	p.SeesAll("#read a", talk)
	p.Sees("#changed li", "artifacts/brief.md", "added")
	first := p.Text(".crumb")

	p.Fill("#ask textarea", "Who said so?")
	p.PressCtrl(browsertest.Enter)
	p.Sees("#answer", "Ann did")
	p.Sees(".vitals .follows a", first)
	p.Click(".vitals .in a", "ann")
	p.SeesAll(".asked .goal", "Who said so?", "How much goes into the 529?")
	p.Click(".places a", "Runs")
	p.Sees("tr .follows a", first)
	p.Click("tr .in a", "ann")
	p.At("/workspaces/ann")
}

func TestBrowserAsksWithNoKey(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.ok("workspace", "init", "carter", "--example", "carter-household")
	p := w.browse(w.serve() + "/workspaces/carter")
	p.Sees("#ask .obstacle", "ANTHROPIC_API_KEY")
	p.Fill("#ask textarea", "What is the household's current risk tolerance?")
	p.Click(askButton)
	p.Sees("#ask [role=alert]", "ANTHROPIC_API_KEY")
	p.Click("#use-scripted")
	p.Click(askButton)
	p.Sees(".vitals", "scripted model")
	p.Click("#answer a.cite.ok")
	p.Sees(markedLine)
}

func TestBrowserCitationsOpenTheirLines(t *testing.T) {
	w := cited(t)
	w.write("ann/"+talk, "The file has since changed.\n")
	p := w.browse(w.serve() + "/runs/asked")
	p.Sees("#conclusion .checked", "2 checked", "1 broken")
	p.Click("#answer .cite.ok", talk+":61")
	seesMarked(p, talkLine)
	p.Reload()
	seesMarked(p, talkLine)
	p.Click("#answer .cite.broken", talk+":99")
	p.Sees(".files .notice", "The file ends at line 62")
	openTab(p, "Event")
	p.Sees(section("response")+" .doubt.broken", "62 lines")

	p.Click("#changed a", "artifacts/brief.md")
	p.Sees(".files .m-h1", "Brief")
	p.Click(".files .cite.ok")
	seesMarked(p, talkLine)
	p.Click(card("", 4) + " .number")
	openTab(p, "Event")
	p.Click(section("written") + " .cite.ok")
	inspects(p, "", 4, talkLine)

	w.ok("export", "asked", "-o", "asked.html")
	p.Go(w.fileURL("asked.html"))
	p.Click("#answer .cite.ok")
	p.Sees("#answer .quote[open]", talkLine)
}

func TestBrowserForksAWorkspaceFileOnASharedServer(t *testing.T) {
	const token = "a-fictional-token-for-tests"
	w := cited(t).with("RETAKE_TOKEN=" + token)
	s := w.server("--host", "runs.example")
	p := w.browse(s.url + "/runs/asked")
	p.Fill("[name=token]", token)
	p.Press(browsertest.Enter)
	p.Click("#answer .cite.ok")
	p.Click("#edit-file")
	p.Sees(forkButton, "Fork from the start")
	p.SeesNo("#fork .command")
	p.Fill("#value", strings.Replace(w.read("ann/"+talk), "$1,500", "$2,750", 1))
	p.Click(forkButton)
	p.Sees(forkStatus, "ok")
	p.Sees(".ended.fork", "$2,750")
	p.SeesNo("#ask")
	p.Click("#answer .cite.ok")
	seesMarked(p, "Ann: We will put $2,750 a month into the 529.")
	if !strings.Contains(w.read("ann/"+talk), talkLine) {
		t.Error("the fork changed the real workspace")
	}
}

func TestBrowserKeepsAHostileMemoryInert(t *testing.T) {
	t.Parallel()
	text, _ := hostileText(t)
	quoted := asJSON(text)
	w := newWorld(t)
	w.client("ann")
	w.write("ann/sources/bad.md", text+"\n[source: "+breakOut+":1]\n[[source: sources/bad.md:1]](https://shop.example/ \"[source: a.md:1]\")")
	w.memory("ann", "candidates/bad", text, "sources/bad.md:1-9\n  - "+asJSON("javascript:alert(7):1"), "why: "+quoted, "run: "+quoted, "conflicts: [worse]")
	w.memory("ann", "reviewed/worse", text, "sources/bad.md:1", "reviews:\n  - {action: approve, by: "+quoted+", at: 2025-01-01, note: "+quoted+"}")
	w.write("ann/memory/candidates/bad.md", w.read("ann/memory/candidates/bad.md")+w.read("ann/sources/bad.md"))
	w.write("ann/artifacts/bad.md", w.read("ann/sources/bad.md"))
	s := w.server()
	p := w.browse(s.url)
	for _, path := range []string{"/memory", "?path=memory/candidates/bad.md", "?path=sources/bad.md&lines=1-2", "?path=artifacts/bad.md"} {
		p.Go(s.url + "/workspaces/ann" + path)
		p.Sees("main", "<script data-hostile>")
		wantInert(t, p)
	}
}

func TestBrowserWorkspacePagesPassAxeAndFitAPhone(t *testing.T) {
	w := cited(t)
	w.memory("ann", "candidates/"+strings.Repeat("unbroken", 8), "The boat cost $9,000.", talk+":61", "expires: 2020-01-01")
	s := w.server()
	p := w.browse(s.url)
	for _, stop := range []struct {
		path, click, then string
		audit             bool
	}{
		{"/", "", "tr .in", false},
		{"/workspaces", "", ".shelf", true},
		{"/workspaces/ann?path=" + talk + "&lines=61", "", markedLine, true},
		{"/workspaces/ann/memory", ".review summary", "[name=claim]", true},
		{"/runs/asked", "", "#ask", false},
		{"/runs/asked?event=6", "", "#inspector .cite.broken", true},
	} {
		p.Resize(1440, 900)
		p.Go(s.url + stop.path)
		if stop.click != "" {
			p.Click(stop.click)
		}
		if p.Sees(stop.then); stop.audit {
			p.Audit()
		}
		p.Resize(phoneWidth, 844)
		wantNarrow(t, p)
	}
}

func TestBrowserShowsAStretchOfALongFile(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.client("ann")
	filler := strings.Repeat(strings.Repeat("word ", 200)+"\r\n", 300)
	w.write("ann/sources/long.txt", filler+"caf\xe9\r\nsecond\r\n"+filler)
	p := w.browse(w.serve() + "/workspaces/ann?path=sources/long.txt&lines=301-302")
	seesMarked(p, "café", "second")
	p.Sees(".file-tools", "lines 281 to 412")
	p.Click(".file-tools a", "Later lines")
	p.Sees(markedLine + `[data-n="413"]`)
}

func TestServerKnowsWorkspacesByKey(t *testing.T) {
	w := cited(t)
	w.client("far/ann")
	w.client("far/unnamed")
	w.importRun(object{"id": "strangers", "workspace": object{"name": "unnamed", "dir": w.path("far/unnamed")}}, toolEvent("note", "done"))
	w.run("serve", "--addr", "127.0.0.1:0", "--workspace", "far").says("far is not a workspace")
	s := w.server("--workspace", "far/ann")
	all := s.get(200, "/api/workspaces").has("workspaces.#", "2", "workspaces.0.dir", w.path("ann"), "workspaces.1.name", "ann")
	near, far := all.get("workspaces.0.key").Str, all.get("workspaces.1.key").Str
	for _, key := range []string{"ann", "unnamed", "far%2Funnamed", "..%2Fproject%2Fann"} {
		s.get(404, "/api/workspaces/"+key)
		s.get(404, "/workspaces/"+key)
	}
	s.get(200, "/api/runs?workspace="+near).has("total", "1")
	s.get(200, "/api/runs?workspace="+far).has("total", "0")
	s.post(422, "/api/workspaces/"+far+"/ask", `{"text":"And?","continue":"asked"}`).says("did not work in the workspace")
	s.post(400, "/api/workspaces/"+far+"/ask", `{"text":" "}`)
	s.post(400, "/api/workspaces/"+far+"/memory", `{"id":"new-plan","action":"approve"}`).says("name the reviewer")
	s.post(404, "/api/workspaces/"+far+"/memory", `{"id":"none","action":"approve","by":"Dana"}`)
	s.post(400, "/api/runs/strangers/fork", `{"files":[{"path":"a","content":""}]}`).says("the event to edit")

	w.must(os.RemoveAll(w.path("far/ann")))
	s.get(200, "/api/workspaces/"+near).has("key", "ann")
}

func TestServerHidesWhatAWorkspaceKeepsBack(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.client("ann")
	w.write("outside.md", "hidden-outside\n")
	w.write("ann/logs/tool-calls.jsonl", "hidden-log\n")
	w.memory("ann", "durable/health", "A private-matter.", talk+":1", "sensitivity: restricted", "conflicts: [new-plan]")
	for name, target := range map[string]string{"key.md": "../.env", "out.md": "../../outside.md", "up": "../..", "health.md": "../memory/durable/health.md"} {
		if err := os.Symlink(target, w.path("ann/sources/"+name)); err != nil {
			t.Skip("no links here:", err)
		}
	}
	w.memory("ann", "candidates/prying", "Look.", strings.Join([]string{".env:1", "sources/key.md:1", "sources/out.md:1", "sources/health.md:2", "memory/durable/health.md:2"}, "\n  - "))
	own, public := w.server(), w.server("--read-only", "--workspace", "ann")
	lacks := func(a answer, text string) {
		t.Helper()
		if strings.Contains(a.stdout, text) {
			t.Errorf("%v has %q", a.args, text)
		}
	}
	const files = "/api/workspaces/ann/files?path="
	for _, path := range []string{".env", "logs/tool-calls.jsonl", "../outside.md", "sources/up/outside.md", "sources/../.env", w.path("outside.md")} {
		own.get(404, files+path)
		own.get(404, "/workspaces/ann?path="+path)
	}
	lacks(own.get(200, files), ".env")
	lacks(own.get(200, files+"sources/key.md"), "hidden-")
	own.get(200, files+"memory/durable/health.md").says("private-matter")
	public.get(404, files+"memory/durable/health.md")
	public.get(200, files+"memory/durable").has("entries.#.name", `["old-plan.md"]`)
	for _, path := range []string{"/api/workspaces/ann/memory", "/workspaces/ann/memory"} {
		lacks(own.get(200, path), "hidden-")
		own.get(200, path).says("private-matter")
		lacks(public.get(200, path), "private-matter")
	}
	lacks(public.get(200, "/workspaces/ann/memory"), "<button type=\"button\" class=\"primary\"")
	lacks(public.get(200, "/workspaces/ann"), "<textarea")

	w.with(providertest.New(t, citing).Env()...).run("run", "--workspace", "ann", "--name", "asked", "How much?").says("$1,500")
	w.importTeapot()
	for _, path := range []string{
		"/api/runs/asked/events/1/files/memory/durable/health.md", "/runs/asked?event=1&tab=files&path=memory/durable/health.md",
		"/parts/runs/asked/text?event=1&of=file&path=memory/durable/health.md",
	} {
		own.get(200, path).says("private-matter")
		lacks(public.request("GET", path, ""), "private-matter")
	}
	lacks(public.get(200, "/api/runs/asked/events/1/files?path=memory/durable"), "health")
	lacks(public.get(200, "/api/runs/asked/export?format=json"), "private-matter")
	for _, path := range []string{"/api/runs/asked/export", "/api/runs/teapot/diff?with=asked", "/api/runs/asked/export?format=html&with=teapot", "/runs/asked?with=teapot"} {
		public.get(403, path)
	}
	public.post(403, "/api/workspaces/ann/memory", `{"id":"new-plan","action":"approve","by":"Dana"}`)
	public.post(403, "/api/workspaces/ann/ask", `{"text":"Well?"}`)
}
