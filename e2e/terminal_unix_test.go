//go:build unix

package e2e

import (
	"bufio"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"github.com/retake/retake/internal/providertest"
)

// startInTerminal is like start, with a terminal for all three streams.
func (w *world) startInTerminal(args ...string) *job {
	w.t.Helper()
	cmd := w.with("TERM=xterm-256color").command(args...)
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 40, Cols: 200})
	w.must(err)
	w.t.Cleanup(func() { terminal.Close() })
	return &job{t: w.t, cmd: cmd, in: terminal, out: bufio.NewReader(terminal)}
}

func TestTypedLinesReplayAndPasswordsDoNot(t *testing.T) {
	d := newDesk(t)
	const password = "dummy-hunter2-pass"
	d.startInTerminal("record", "--name", "chat", "--", "agent", "-login").
		await("Password: ").send(password+"\r").
		await("you> ").send("Any red\x7f\x7f\x7fblue mugs?\r").
		await("you> ").send(doing("echo four")+"\r").
		await("you> ").send("\x04").
		wait().exits(0).says("(18 characters)", "Recorded chat: 3 model calls")
	same(t, "the first prompt", []string{"Any blue mugs?"}, d.wantTurns(3)[0].User)
	d.wantKept("Any blue mugs?", password, "hunter2")

	d.startInTerminal("replay", "chat", "--no-sandbox").wait().exits(0).says("identical", "Scripted answer [four]")
	d.ok("replay", "chat", "--no-sandbox").says("identical", "Scripted answer [four]")
	needSandbox(t)
	d.startInTerminal("replay", "chat").wait().exits(0).says("identical", "Scripted answer [four]")
	d.ok("replay", "chat").says("identical", "Scripted answer [four]")
	d.wantTurns(0)
}

func TestSignalsReachTheCommand(t *testing.T) {
	d := newDesk(t)
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		j := d.start("record", "--", "agent").send("hello\n").await("reply 1")
		d.must(j.cmd.Process.Signal(signal))
		j.wait().exits(128 + int(signal))
		d.ok("ls", "--json").has("0.status", "interrupted", "0.totals.events", "1", "0.command.exit_code", strconv.Itoa(128+int(signal)))
	}

	// A command that handles the signal is still recorded while it does.
	j := d.start("record", "--", "sh", "-c", `trap 'agent goodbye; exit 7' TERM; echo ready; read line`).await("ready")
	d.must(j.cmd.Process.Signal(syscall.SIGTERM))
	j.wait().exits(7)
	d.ok("ls", "--json").has("0.goal", "goodbye")

	d.startInTerminal("record", "--", "agent", "-login").await("Password: ").send("\x03").wait().exits(130).says("interrupted")
}

func TestAgentThatHangsUp(t *testing.T) {
	d := newDesk(t)
	asked, release := make(chan struct{}), make(chan struct{})
	defer close(release)
	slow := providertest.New(t, func(turn providertest.Turn) providertest.Reply {
		if turn.N == 2 {
			close(asked)
			<-release
		}
		return obey(turn)
	})
	j := d.with(slow.Env()...).start("record", "--", "agent", doing("echo four")).await("reply 1")
	<-asked
	d.must(j.cmd.Process.Signal(syscall.SIGTERM))
	j.wait().exits(128 + int(syscall.SIGTERM))
	d.ok("show", "last", "--json").has("events.#", "3", "events.1.result.output", "four\n", "events.2.fault", "abandoned")
	d.ok("show", "last").says("hung up")
}

func TestTerminalOutput(t *testing.T) {
	d := newDesk(t)
	d.write("text", "\x1b]0;title\a\x1b[2J\n")
	d.record("calm", "echo calm")
	d.record("loud", "cat text; cp text copy")
	for _, args := range []string{"show loud", "show loud 2", "diff calm loud", "diff calm loud --patch"} {
		r := d.startInTerminal(strings.Fields(args)...).wait().says("title")
		if strings.Contains(r.stdout, "\x1b]0;") || strings.Contains(r.stdout, "\x1b[2J") {
			t.Errorf("retake %s let a recorded escape sequence through: %q", args, r.stdout)
		}
	}
	d.startInTerminal("show", "calm").wait().exits(0).says("\x1b[")

	// An archive is not poured into a terminal.
	d.startInTerminal("export", "calm").wait().exits(0).says("calm.retake")
	d.ok("import", "calm.retake", "--name", "twin")
}
