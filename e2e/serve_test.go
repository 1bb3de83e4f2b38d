package e2e

import (
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"
)

const dummyToken = "dummy-token-0123456789"

func TestServeChoosesItsAddress(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	if first, second := w.serve(), w.serve(); first == second || !strings.HasPrefix(first, "http://127.0.0.1:") {
		t.Errorf("two servers on free ports are at %s and %s", first, second)
	}
	w.write(".env", "PORT=0\nHOST=0.0.0.0\nRETAKE_HOSTS=stranger.example\n")
	s := w.serving("serve", "--json")
	s.get(200, "/api/health")
	s.sending("Host", "stranger.example").get(403, "/api/runs")
	taken := strings.TrimPrefix(s.url, "http://127.0.0.1:")
	w.with("PORT="+taken).run("serve").exits(2).says("127.0.0.1:"+taken, "in use", "PORT in the environment")
	w.run("demo", "--addr", "127.0.0.1:"+taken).exits(2).says("in use")
	s.stop(os.Interrupt).has("url", s.url).says("RETAKE_HOSTS in .env is ignored")

	for _, port := range []string{"http", "70000", "-1", "0.0.0.0:3000"} {
		w.write(".env", "PORT="+port)
		w.run("serve").exits(2).says("PORT in .env", port, "number")
	}
	for _, address := range []string{"3000", "localhost", "127.0.0.1:70000", "http://127.0.0.1:3000"} {
		w.run("serve", "--addr", address).exits(2).says("HOST:PORT")
	}
	w.run("serve", "--addr", "").exits(2).says("--addr is empty")
	for _, args := range []string{"--addr 0.0.0.0:0", "--addr :0", "--addr 127.0.0.1:0 --host runs.example"} {
		w.run(strings.Fields("serve "+args)...).exits(2).says("RETAKE_TOKEN", "--read-only")
	}
	w.run("serve", "--addr", "127.0.0.1:0", "--read-only", "--host", "https://runs.example").exits(2).says("no scheme")
	w.with("RETAKE_TOKEN=short").run("serve", "--addr", "127.0.0.1:0").exits(2).says("too short")
	w.write("prices.json", "{")
	w.with("RETAKE_PRICES="+w.path("prices.json")).run("serve", "--addr", "127.0.0.1:0").exits(2).says("prices.json")
}

func TestDemoServesItsComparison(t *testing.T) {
	t.Parallel()
	// Whether this or another program has the default port, the demo must take another.
	if l, err := net.Listen("tcp", "127.0.0.1:3000"); err == nil {
		defer l.Close()
	}
	s := newWorld(t).serving("demo")
	same(t, "the page", s.url+"/runs/demo-fork", s.page)
	s.get(200, "/runs/demo-fork").says("demo-run")
	s.stop(os.Interrupt).says("first divergence")
}

func TestServeGuardsEveryRequest(t *testing.T) {
	w, p := shopWorld(t)
	s := w.server()
	for path, status := range map[string]int{"/": 200, "/runs/shop": 200, "/runs/moth": 404, "/api/runs": 200, "/api/none": 404, "/api/health": 200} {
		header := s.get(status, path).header
		same(t, "the headers of "+path, []string{
			"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
			"nosniff", "same-origin", "no-store",
		}, []string{header.Get("Content-Security-Policy"), header.Get("X-Content-Type-Options"), header.Get("Referrer-Policy"), header.Get("Cache-Control")})
	}
	for _, host := range []string{"localhost:8022", "LOCALHOST.", "[::1]:1", "127.0.0.2", "retake.localhost"} {
		s.sending("Host", host).get(200, "/api/runs")
	}
	for _, host := range []string{"other.example", "localhost.other.example", "127.0.0.1.other.example:80", "192.0.2.1", "0.0.0.0"} {
		foreign := s.sending("Host", host)
		foreign.get(403, "/api/runs").says("--host")
		foreign.get(403, "/runs/shop").says("RETAKE_HOSTS")
		foreign.get(200, "/api/health")
	}
	s.sending("X-Forwarded-For", "192.0.2.1").get(403, "/api/runs").says("proxy")

	const edit = `{"at":2,"output":"0","model":"gpt-5.2"}`
	for _, header := range [][]string{{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}, {"Origin", "http://other.example"}, {"Origin", "null"}} {
		s.sending(header...).post(403, "/api/runs/shop/fork", edit).says("another site")
	}
	reader := w.server("--addr", "0.0.0.0:0", "--read-only")
	for _, route := range []string{"fork", "resume", "cancel"} {
		reader.post(403, "/api/runs/shop/"+route, edit).says("read-only")
	}
	reader.sending("Host", "192.0.2.1:3000").get(200, "/api/runs/shop/fork").says("read-only")
	reader.sending("Host", "other.example").get(403, "/api/runs")
	same(t, "model calls", 0, len(p.Turns()))
	s.sending("Origin", s.url).post(202, "/api/runs/shop/fork", edit)
}

func TestServeAsksForItsToken(t *testing.T) {
	w, _ := shopWorld(t)
	s := w.with("RETAKE_TOKEN=" + dummyToken).server()
	s.get(200, "/api/health")
	signIn := s.get(401, "/runs/shop?event=2").says(`action="/login"`, "/runs/shop?event=2")
	_, asset, _ := strings.Cut(signIn.stdout, `"/assets/`)
	s.get(200, "/assets/"+asset[:strings.IndexByte(asset, '"')])
	for _, stranger := range []*server{s, s.sending("Authorization", "Bearer "+dummyToken+"x"), s.sending("Authorization", "Bearer"), s.sending("Cookie", "retake="+dummyToken)} {
		for _, path := range []string{"/", "/parts/list", "/api/runs", "/api/runs/shop/stream", "/api/runs/shop/export", "/api/health/x", "/assets/a/b"} {
			if a := stranger.get(401, path); strings.Contains(a.stdout, "mugs") {
				t.Errorf("%s shows a run to a stranger", path)
			}
		}
		stranger.post(401, "/api/runs/shop/fork", "{}").says("RETAKE_TOKEN")
	}
	s.sending("Authorization", "bearer "+dummyToken).get(200, "/api/runs")

	form := s.sending("Content-Type", "application/x-www-form-urlencoded")
	wrong := form.post(401, "/login", "token=guess&next=/runs/shop")
	same(t, "the cookie for a wrong token", "", wrong.header.Get("Set-Cookie"))
	form.sending("Sec-Fetch-Site", "cross-site").post(403, "/login", "token="+dummyToken)
	for next, want := range map[string]string{
		"/runs/shop?event=2": "/runs/shop?event=2", "": "/", "//other.example": "/", `/\other.example`: "/", "/\t/other.example": "/", "https://other.example": "/",
	} {
		header := form.post(303, "/login", url.Values{"token": {dummyToken}, "next": {next}}.Encode()).header
		same(t, "where "+next+" leads", want, header.Get("Location"))
		cookie, err := http.ParseSetCookie(header.Get("Set-Cookie"))
		w.must(err)
		if !cookie.HttpOnly || cookie.SameSite != http.SameSiteLaxMode || strings.Contains(cookie.Value, dummyToken) {
			t.Errorf("the cookie is %s", cookie)
		}
		s.sending("Cookie", cookie.Name+"="+cookie.Value).get(200, "/runs/shop")
		s.sending("Cookie", cookie.Name+"="+dummyToken).get(401, "/runs/shop")
	}
}

func TestASharedServerRunsNoCommand(t *testing.T) {
	d := newDesk(t)
	d.record("bug", "echo one", "echo two")
	d.run("record", "--name", "broken", "--", "sh", "-c", "agent hello; exit 1").exits(1)
	command := `"command":` + d.ok("show", "bug", "--json").get("metadata.command.args").Raw
	w := d.with("RETAKE_TOKEN=" + dummyToken)
	for _, s := range []*server{
		w.server("--addr", "0.0.0.0:0"),
		w.server("--host", "Runs.Example").sending("Host", "runs.example:443", "X-Forwarded-For", "192.0.2.1"),
		w.with("RETAKE_HOSTS=a.example, b.example").server().sending("Host", "b.example"),
	} {
		s = s.sending("Authorization", "Bearer "+dummyToken)
		s.get(200, "/api/runs/bug/fork").has("detached", "true", "[command]", "[]")
		id := s.post(202, "/api/runs/bug/fork", `{"at":2,"output":"x",`+command+`}`).has("workflow", "detached").get("id").Str
		s.follow(id, "").await("end").has("status", "ok")
		s.post(403, "/api/runs/bug/fork", `{"at":2,"files":[{"path":"a","content":""}],`+command+`}`).says("own machine")
		s.post(403, "/api/runs/broken/resume", `{"command":["sh","-c","agent hello; exit 1"]}`).says("retake resume")
	}
}

func TestServeTakesInRunsDir(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.ok("demo", "--no-serve")
	exported := w.ok("export", "demo-run", "--format", "json").stdout
	theirs := strings.Replace(exported, `"demo-run"`, `"theirs"`, 1)
	w.write("runs/demo-run.json", exported)
	w.write("runs/theirs.JSON", "\ufeff"+strings.ReplaceAll(theirs, "\n", "\r\n"))
	w.write("runs/shop.json", shopChat)
	w.write("runs/notes.txt", "no run")
	w.write("runs/._shop.json", "\x00")
	w.write("runs/bad.json", `{"metadata": {`)
	w.write(".env", "RUNS_DIR=runs")
	start := func(stored string) result {
		t.Helper()
		s := w.server()
		s.get(200, "/api/runs").has("stored", stored)
		return s.stop(os.Interrupt)
	}
	start("5").says("skipped "+w.path("runs/bad.json"), "Imported 2 runs")

	const quiet = "Ctrl-C stops it.\n"
	w.must(os.Remove(w.path("runs/bad.json")))
	same(t, "a second start", quiet, start("5").stderr)
	w.must(os.Rename(w.path("runs"), w.path("moved")))
	start("5").says("no folder " + w.path("runs"))
	w.write(".env", "RUNS_DIR=moved")
	same(t, "a start from another folder", quiet, start("5").stderr)

	for _, change := range [][2]string{{`"PR #142"`, `"PR #1"`}, {`"workflow": "investigate"`, `"workflow": "other"`}, {`"role": "user"`, `"role": "user", "x": 1`}} {
		w.write("moved/theirs.JSON", strings.Replace(theirs, change[0], change[1], 1))
		start("5").says("theirs.JSON differs", "retake rm theirs")
	}
	w.ok("rm", "theirs", "shop")
	start("5").says("Imported 2 runs")
}

func TestExportAsHTML(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.ok("demo", "--no-serve")
	w.ok("export", "demo-fork", "-o", "fork.HTML", "--json").has("id", "demo-fork", "format", "html")
	compared := w.read("fork.HTML")
	if alone := w.ok("export", "demo-fork", "--format", "html", "--alone").says("<html", "#138").stdout; len(alone) >= len(compared) {
		t.Errorf("a fork alone takes %d bytes, and beside its base %d", len(alone), len(compared))
	}
	if w.ok("export", "demo-run", "demo-fork", "--format", "html").stdout != compared {
		t.Error("a fork is not written as the comparison with its base")
	}
	w.run("export", "demo-run", "demo-fork").exits(2).says("--format html")
	w.run("export", "demo-run", "demo-fork", "--format", "html", "--alone").exits(2).says("one RUN")
	w.run("export", "demo-run", "--format", "html", "--json").exits(2).says("-o FILE")
	w.run("export", "moth", "demo-run", "-o", "none.html").exits(2).says("moth")
}
