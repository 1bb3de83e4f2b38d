//go:build unix

package e2e

import (
	"os"
	"regexp"
	"syscall"
	"testing"
)

func TestASignalStopsTheServerInGoodOrder(t *testing.T) {
	d := newDesk(t)
	d.record("bug", "echo one")
	w, held, _ := d.holding()
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		s := w.server()
		id := s.post(202, "/api/runs/bug/fork", `{"at":2,"output":"hold","detached":true}`).get("id").Str
		<-held
		watcher := s.follow(id, "")
		s.stop(signal).exits(0)
		watcher.await("end").has("status", "interrupted", "totals.events", "3")
	}
}

func TestCtrlCEndsEveryCommandOfAServer(t *testing.T) {
	d := sandboxDesk(t)
	d.record("piped", "echo one")
	d.startInTerminal("record", "--name", "typed", "--", "agent").await("you> ").send(doing("echo one") + "\r").await("you> ").send("\x04").wait().exits(0)
	w, held, _ := d.holding()
	j := w.startInTerminal("serve", "--addr", "127.0.0.1:0").await("Ctrl-C stops it.")
	s := &server{world: w, url: regexp.MustCompile(`http://[\d.:]+`).FindString(j.seen.String())}
	for _, run := range []string{"piped", "typed", "piped", "typed"} {
		s.post(202, "/api/runs/"+run+"/fork", s.confirmed(run, `,"at":2,"output":"hold"`))
		<-held
	}
	// The terminal still echoes, and still makes a signal of Ctrl-C.
	j.send("echoed").await("echoed").send("\x03").wait().exits(0)
	d.ok("ls", "--json").has("#.status", `["interrupted","interrupted","interrupted","interrupted","ok","ok"]`,
		"#(command.exit_code==130)#", "[]") // the server stopped them, and did not pass its own signal on
	same(t, "what is left of the sandboxes", map[string]string{}, d.files(d.store+"/scratch"))
}

func TestTheBrowserOpensOnlyFromATerminal(t *testing.T) {
	d := newDesk(t)
	d.must(syscall.Mkfifo(d.path("opened"), 0o600))
	d.write("browser.sh", `echo "$@" > opened`)
	w := d.with("BROWSER=no-such-browser:sh browser.sh --url=%s")
	w.server().stop(os.Interrupt).exits(0)
	w.startInTerminal("serve", "--addr", "127.0.0.1:0", "--no-open").await("stops it").send("\x03").wait().exits(0)

	j := w.startInTerminal("demo", "--addr", "127.0.0.1:0").await("stops it")
	address := regexp.MustCompile(`http://[\d.:]+/runs/demo-fork`).FindString(j.seen.String())
	same(t, "what the browsers were given", "--url="+address+"\n", d.read("opened"))
	j.send("\x03").wait().exits(0)
}
