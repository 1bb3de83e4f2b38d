package e2e

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/retake/retake/internal/providertest"
)

func TestRecordExitsAsItsCommandDoes(t *testing.T) {
	d := newDesk(t)
	for code, status := range map[int]string{0: "ok", 1: "failed", 42: "failed", 130: "interrupted"} {
		d.run("record", "--json", "--", "sh", "-c", "agent hello; exit "+strconv.Itoa(code)).exits(code).
			has("status", status, "command.exit_code", strconv.Itoa(code), "totals.model_calls", "1")
	}
}

func TestRecordThatHearsNothingAdvises(t *testing.T) {
	d := newDesk(t)
	r := d.ok("record", "--", "agent", "-url", d.provider.URL+"/v1", "hello").says("no model call", "$RETAKE_URL", "--port")
	if strings.Contains(r.stdout, "no model call") {
		t.Errorf("the advice is on stdout:\n%s", r)
	}
}

func TestPointingAnAgentByHand(t *testing.T) {
	d := newDesk(t)
	for _, suffix := range []string{"", "/v1"} {
		recorded := d.ok("record", "--", "sh", "-c", `agent -url "$RETAKE_URL`+suffix+`" hello`)
		same(t, "the path", "/v1/chat/completions", d.wantTurns(1)[0].URL.Path)
		same(t, "the replay", recorded.stdout, d.ok("replay", "last", "--no-sandbox").stdout)
	}

	// The .env names the proxy, so the provider is the one named next.
	port := freePort(t)
	d.write(".env.local", "OPENAI_BASE_URL=http://127.0.0.1:"+port+"/v1\n")
	d.write(".env", "OPENAI_BASE_URL="+d.provider.URL+"/gateway/v1\n")
	recorded := d.with("OPENAI_BASE_URL=").ok("record", "--port", port, "--", "sh", "-c", `. ./.env.local; agent -url $OPENAI_BASE_URL hello`)
	same(t, "the path", "/gateway/v1/chat/completions", d.wantTurns(1)[0].URL.Path)

	busy := d.provider.URL[strings.LastIndex(d.provider.URL, ":")+1:]
	d.run("record", "--port", busy, "--", "agent", "hello").exits(2).says("another --port")

	needSandbox(t)
	replaysExactly(d.world, "last", recorded)
	d.wantTurns(0)
}

func TestProviderSettingsInFiles(t *testing.T) {
	d := newDesk(t)
	bare := d.with("OPENAI_BASE_URL=", "OPENAI_API_KEY=")
	want := func(w *world, path, key string) {
		t.Helper()
		w.ok("record", "--", "agent", "hello")
		turn := d.wantTurns(1)[0]
		same(t, "path and key", []string{path + "/chat/completions", "Bearer " + key}, []string{turn.URL.Path, turn.Header.Get("Authorization")})
	}
	d.write(".env", "\ufeffOPENAI_BASE_URL="+d.provider.URL+"/shared/v1\r\nOPENAI_API_KEY='dummy-shared'\r\n")
	want(bare, "/shared/v1", "dummy-shared")
	d.write(".env.local", "OPENAI_BASE_URL="+d.provider.URL+"/local/v1\n")
	want(bare, "/local/v1", "dummy-shared")
	want(d.world, "/v1", providertest.OpenAIKey)
}

func TestPipedInputIsGivenAgain(t *testing.T) {
	d := newDesk(t)
	recorded := d.piping("Any mugs?\n"+doing("echo four")+"\nThanks.", "record", "--name", "chat", "--", "agent").exits(0)
	d.wantTurns(4)
	same(t, "the replay", recorded.stdout, d.piping("Not this.\n", "replay", "chat", "--no-sandbox").exits(0).stdout)

	needSandbox(t)
	replaysExactly(d.world, "chat", recorded)
	forked := d.ok("fork", "chat", "--at", "3", "--output", "none")
	same(t, "the fork's prompts", []string{"Any mugs?", doing("echo four"), "Thanks."}, d.wantTurns(2)[1].User)
	replaysExactly(d.world, "last", forked)
}

func TestWhatSnapshotsHold(t *testing.T) {
	d := newDesk(t)
	for name, text := range map[string]string{
		".gitignore": "*.log\n!keep.log\nbuild/\n", ".retakeignore": "private.txt\n", "sub/.gitignore": "/local.txt\n",
		".git/HEAD": "ref", ".env": "A=1", "sub/.env.production": "A=2", "a.log": "", "build/out": "", "private.txt": "", "sub/local.txt": "",
		"keep.log": "", "local.txt": "", "untracked.txt": "",
	} {
		d.write(name, text)
	}
	d.ok("record", "--", "sh", "-c", `agent "$0"; echo late > late.txt`,
		doing("echo true > made.sh; chmod 750 made.sh; ln -s made.sh link; mkdir empty; touch b.log", "rm untracked.txt"))
	for at, names := range map[string]string{"start": "untracked.txt", "2": "untracked.txt made.sh link", "4": "made.sh link", "end": "made.sh link late.txt"} {
		want := strings.Fields(names + " .gitignore .retakeignore sub/.gitignore keep.log local.txt")
		same(t, "the files at "+at, slices.Sorted(slices.Values(want)), slices.Sorted(maps.Keys(d.filesOf("last", "--at", at))))
	}
	d.ok("checkout", "last", "copy")
	info, err := os.Stat(d.path("copy/link"))
	d.must(err)
	same(t, "the mode behind the link", 0o750, info.Mode())
	d.must(os.Remove(d.path("copy/empty")))
}

func TestProviderThatDrops(t *testing.T) {
	d := newDesk(t)
	const chunk = `data: {"choices":[{"index":0,"delta":{"content":"Half a sent"}}]}` + "\n\n"
	calls := make(chan struct{}, 1)
	dropping := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = w.Write([]byte(chunk))
		select {
		case calls <- struct{}{}: // the first reply is whole
			_, _ = w.Write([]byte("data: [DONE]\n\n"))
		default:
			w.(http.Flusher).Flush()
			panic(http.ErrAbortHandler)
		}
	}))
	defer dropping.Close()
	live := d.with("OPENAI_BASE_URL=" + dropping.URL + "/v1")
	live.run("record", "--", "agent", "-stream", "one", "two").exits(3).says("agent: unexpected EOF", "broke off")
	d.ok("show", "last", "--json").has("metadata.status", "failed", "events.#", "2", "events.#.fault", `["dropped"]`)
	same(t, "the reply as far as it came", chunk, d.ok("show", "last", "2", "--raw", "response").stdout)

	dropping.Close()
	d.ok("replay", "last", "--no-sandbox").says("identical", "agent: unexpected EOF", "Half a sent")
	live.run("record", "--", "agent", "one").exits(3).says("502", dropping.Listener.Addr().String())
	d.ok("show", "last", "1", "--json").has("fault", "unreachable")
}
