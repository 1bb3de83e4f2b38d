//go:build unix

package console

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"github.com/retake/retake/internal/testenv"
)

// A user sits at a real terminal.
type user struct {
	t           *testing.T
	master, tty *os.File
	screen      *transcript
}

func newUser(t *testing.T) *user {
	t.Helper()
	master, tty, err := pty.Open()
	if err != nil {
		testenv.Missing(t, "no pseudo-terminals: "+err.Error())
	}
	u := &user{t, master, tty, newTranscript()}
	u.resize(24, 80)
	go func() { _, _ = io.Copy(u.screen, master) }()
	t.Cleanup(func() { _, _ = tty.Close(), master.Close() })
	return u
}

func (u *user) press(keys string) { must(u.master.WriteString(keys)) }

func (u *user) expect(text string) {
	u.t.Helper()
	u.screen.expect(u.t, text)
}

func (u *user) resize(rows, columns uint16) {
	if err := pty.Setsize(u.master, &pty.Winsize{Rows: rows, Cols: columns}); err != nil {
		u.t.Fatal(err)
	}
}

func (u *user) settings() unix.Termios {
	return *must(unix.IoctlGetTermios(int(u.tty.Fd()), ioctlGetTermios))
}

// login starts cmd in a session of its own on the terminal.
func (u *user) login(cmd *exec.Cmd) {
	u.t.Helper()
	if cmd.Stdin == nil {
		cmd.Stdin = u.tty
	}
	if cmd.Stderr == nil {
		cmd.Stderr = u.tty
	}
	cmd.Stdout, cmd.SysProcAttr = u.tty, &syscall.SysProcAttr{Setsid: true, Setctty: true, Ctty: 1}
	if err := cmd.Start(); err != nil {
		u.t.Fatal(err)
	}
	u.t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
}

// run runs cmd at the terminal, while the user alternately waits for text and
// presses keys. It returns what was kept, and what the terminal showed.
func (u *user) run(cmd Command, dialogue ...string) (*Input, string) {
	u.t.Helper()
	ctx, cancel := context.WithTimeout(u.t.Context(), patience)
	defer cancel()
	before := u.settings()
	cmd.Stdin, cmd.Stderr, cmd.Input = u.tty, u.tty, new(Input)
	if cmd.Stdout == nil {
		cmd.Stdout = u.tty
	}
	done := make(chan Exit, 1)
	go func() { done <- must(Run(ctx, cmd)) }()
	for i, text := range dialogue {
		if i%2 == 0 {
			u.expect(text)
		} else {
			u.press(text)
		}
	}
	if exit := <-done; exit.Code != 0 {
		u.t.Fatalf("ended with %v after %q", exit, u.screen)
	}
	if u.settings() != before {
		u.t.Error("the terminal's settings were not restored")
	}
	const mark = "<end>"
	must(u.tty.WriteString(mark))
	u.expect(mark)
	return cmd.Input, strings.TrimSuffix(u.screen.String(), mark)
}

func program(t *testing.T, language, source string) []string {
	t.Helper()
	flag := map[string]string{"node": "-e"}[language]
	if flag == "" {
		flag = "-c"
	}
	return []string{testenv.Need(t, language), flag, source}
}

const (
	pythonChat = `
while (line := input("> ")) != "quit": print("heard", line.upper())`
	nodeChat = `
const rl = require("readline/promises").createInterface({input: process.stdin, output: process.stdout});
(async () => {
  for (let line; (line = await rl.question("> ")) != "quit";) {
    await new Promise(done => setTimeout(done, 100)); // A line that comes now is lost.
    console.log("heard", line.toUpperCase());
  }
  rl.close();
})()`
	// fullScreen draws a box around what has been typed, again at each key.
	fullScreen = `
let text = ""; process.stdin.setRawMode(true);
const draw = () => process.stdout.write("\x1b[H\x1b[2K| > " + text + " |\r\n\x1b[2K? for help");
process.stdin.on("data", keys => {
  if (keys != "\r") { text += keys; return draw(); }
  if (text == "quit") process.exit();
  console.log("heard", text.toUpperCase()); text = ""; draw();
}); draw()`
)

func TestChatIsReplayed(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ language, source string }{
		"sh":              {"sh", `while printf '> '; read l && [ "$l" != quit ]; do echo heard "$(echo $l | tr a-z A-Z)"; done`},
		"python":          {"python3", pythonChat},
		"python readline": {"python3", "import readline" + pythonChat},
		"node readline":   {"node", nodeChat},
		"node lines":      {"node", `process.stdout.write("> "); process.stdin.on("data", l => l == "quit\n" ? process.exit() : process.stdout.write("heard " + String(l).toUpperCase() + "> "))`},
		"full screen":     {"node", fullScreen},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			args := program(t, c.language, c.source)
			in, shown := newUser(t).run(Command{Args: args}, "> ", "hello there\r", "HELLO THERE", "", "> ", "hello there\r", "THERE", "", "> ", "quit\r")
			if got := kept(in); got != "hello there\rhello there\rquit\r" {
				t.Errorf("kept %q", got)
			}
			again := new(Input)
			if got := output(t, Command{Args: args, Replay: in, Input: again}); got != shown {
				t.Errorf("the replay printed\n%q, the recording\n%q", got, shown)
			}
			if kept(again) != kept(in) {
				t.Errorf("the replay kept %q", kept(again))
			}
		})
	}
}

// nodeLogin asks for a name, and then for a password whose length it shows with draw.
func nodeLogin(draw string) string {
	return `
const out = s => process.stdout.write(s), rl = require("readline").createInterface({input: process.stdin, output: process.stdout});
rl.question("Name: ", name => {
  rl.close(); process.stdin.setRawMode(true); process.stdin.resume(); out("Your magic sword: ");
  let secret = "";
  process.stdin.on("data", keys => { for (const key of String(keys)) {
    if (key == "\r") { out("\n" + name + " gave " + secret.length); process.exit(); }
    secret = key == "\x7f" ? secret.slice(0, -1) : secret + key; ` + draw + `;
  }});
})`
}

func TestPasswordIsNotKept(t *testing.T) {
	t.Parallel()
	const secret = "sword" // It can be spelled from the prompts, most of which do not give themselves away.
	logins := map[string]struct{ language, source string }{
		"getpass":        {"python3", `import getpass; n = input("Name: "); print(n, "gave", len(getpass.getpass("Your magic sword: ")))`},
		"echoed":         {"python3", `n = input("Name: "); print(n, "gave", len(input("Your password: ")))`},
		"read -s":        {"bash", `read -p "Name: " n; read -s -p "Your magic sword: " p; echo $n gave ${#p}`},
		"node silent":    {"node", nodeLogin("")},
		"node asterisks": {"node", nodeLogin(`out("*")`)},
		"node redrawn":   {"node", nodeLogin(`out("\r\x1b[2KYour magic sword: ")`)},
		"node boxed":     {"node", nodeLogin(`out("\x1b[HThe sword, please\r\n| " + "•".repeat(secret.length) + " |")`)},
	}
	for name, c := range logins {
		for how, dialogue := range map[string][]string{
			"typed":  {"Name: ", "ada\r", "sword: ", secret + "\r"},
			"pasted": {"Name: ", "ada\r" + secret + "\r"},
		} {
			t.Run(name+" "+how, func(t *testing.T) {
				t.Parallel()
				args := program(t, c.language, c.source)
				in, _ := newUser(t).run(Command{Args: args}, append(dialogue, "ada gave 5")...)
				if got := kept(in); got != "ada\r<withheld>\r" || bytes.Contains(in.Encode(), []byte(secret)) {
					t.Errorf("kept %q", got)
				}
				if got, want := output(t, Command{Args: args, Replay: in}), fmt.Sprint("ada gave ", len(Placeholder)); !strings.Contains(got, want) {
					t.Errorf("the replay printed %q", got)
				}
			})
		}
	}
}

func TestPasswordTypedAheadIsNotKept(t *testing.T) {
	t.Parallel()
	// The command goes on to its prompt, which has no text, only once the
	// terminal has echoed the password.
	for _, enter := range [][2]string{{"\r", ""}, {"", "\r"}} {
		u := newUser(t)
		gate := t.TempDir() + "/gate"
		if err := unix.Mkfifo(gate, 0o600); err != nil {
			t.Fatal(err)
		}
		in, done := new(Input), make(chan Exit)
		args := program(t, "bash", `echo ready; cat `+gate+`; read -s p; echo gave ${#p}; read -p "Then: " next`)
		go func() {
			done <- must(Run(t.Context(), Command{Args: args, Stdin: u.tty, Stdout: u.tty, Stderr: u.tty, Input: in}))
		}()
		u.expect("ready")
		u.press("hunter2")
		u.expect("hunter2")
		u.press(enter[0])
		_ = must(os.OpenFile(gate, os.O_WRONLY, 0)).Close()
		u.press(enter[1])
		u.expect("gave 7")
		u.press("on\r")
		<-done
		if got := kept(in); got != "<withheld>\ron\r" {
			t.Errorf("kept %q", got)
		}
	}
}

// A line that is typed long before the command reads goes in unseen.
func TestLineThatLayUnread(t *testing.T) {
	t.Parallel()
	const awaitLine = "import select; print('ready'); select.select([0], [], []); import time; time.sleep(0.3)\n"
	for source, want := range map[string]string{
		`input()`:                      "hunter2\r",
		`import readline; input("> ")`: "hunter2\r",
		`import os; os.system("bash -c 'read -s -p Password: p; echo'")`: "<withheld>\r",
	} {
		t.Run("", func(t *testing.T) {
			t.Parallel()
			in, _ := newUser(t).run(Command{Args: program(t, "python3", awaitLine+source)}, "ready", "hunter2\r")
			if got := kept(in); got != want {
				t.Errorf("%s: kept %q, want %q", source, got, want)
			}
		})
	}
}

func TestMenuKeyIsKept(t *testing.T) {
	t.Parallel()
	args := program(t, "bash", `read -s -n 1 -p "Go on? " key; [ $key = y ]`)
	in, _ := newUser(t).run(Command{Args: args}, "Go on? ", "y")
	output(t, Command{Args: args, Replay: in})
}

func TestErasedPasswordIsNotKept(t *testing.T) {
	t.Parallel()
	args := program(t, "node", nodeLogin(`out("*")`))
	in, _ := newUser(t).run(Command{Args: args}, "Name: ", "ada\r", "sword: ", "hunter2", "*******", strings.Repeat("\x7f", 7)+"\r")
	if got := kept(in); strings.ContainsAny(got, "hunter2") {
		t.Errorf("kept %q", got)
	}
}

func TestForkAsksTheUser(t *testing.T) {
	t.Parallel()
	args := program(t, "bash", `read -p "Name: " n; read -s -p "Password: " p; echo $n gave ${#p}; [ -z "$MORE" ] || { read -p "More: " m; echo "more=$m."; }`)
	in, _ := newUser(t).run(Command{Args: args}, "Name: ", "ada\r", "Password: ", "hunter2\r")
	fork := Command{Args: args, Env: []string{"MORE=1"}, Replay: in, Continue: true}
	forked, _ := newUser(t).run(fork, "Password: ", "abc\r", "ada gave 3", "", "More: ", "yes\r", "more=yes.")
	if got := kept(forked); got != "ada\r<withheld>\ryes\r" {
		t.Errorf("the fork kept %q", got)
	}
	if got := output(t, fork); !strings.Contains(got, "more=.") {
		t.Errorf("with no terminal, the fork printed %q", got)
	}
}

func TestTerminalRepliesAreNotTyping(t *testing.T) {
	t.Parallel()
	args := program(t, "python3", `
import os, termios, tty
saved = termios.tcgetattr(0); tty.setraw(0); os.write(1, b"where\x1b[6n")
while os.read(0, 1) != b"R": pass
termios.tcsetattr(0, termios.TCSANOW, saved); print("heard", input("> "))`)
	in, shown := newUser(t).run(Command{Args: args}, "\x1b[6n", "\x1b[3;9R", "> ", "hi\r")
	if got := kept(in); got != "hi\r" {
		t.Errorf("kept %q", got)
	}
	if got := output(t, Command{Args: args, Replay: in}); got != shown {
		t.Errorf("the replay printed %q, the recording %q", got, shown)
	}
}

func TestRedirectedOutputStaysAsItIs(t *testing.T) {
	t.Parallel()
	var out bytes.Buffer
	args := sh(`[ -t 0 ] && [ ! -t 1 ] && [ -t 2 ] && printf '> ' >&2 && read l && echo "$l"`)
	in, _ := newUser(t).run(Command{Args: args, Stdout: &out}, "> ", "hi\r")
	must(Run(t.Context(), Command{Args: args, Replay: in, Stdout: &out}))
	if out.String() != "hi\nhi\n" {
		t.Errorf("recording and replay printed %q", &out)
	}
}

func TestLongPasteIsKept(t *testing.T) {
	t.Parallel()
	text := strings.Repeat("a line of a long letter\r", 500)
	in, _ := newUser(t).run(Command{Args: sh("echo ready; wc -l")}, "ready", text+"\x04", "500")
	if got := kept(in); got != text+"\x04" {
		t.Errorf("kept %d bytes of %d", len(got), len(text)+1)
	}
}

func TestWindowSizeFollows(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.login(exec.Command(os.Args[0], wrapFlag, "sh", "-c", `trap 'stty size; kill $!; exit 0' WINCH; sleep 600 & stty size; wait`))
	u.expect("24 80")
	u.resize(50, 132)
	u.expect("50 132")
	u.expect("ended 0")
}

func TestSuspendAndResume(t *testing.T) {
	t.Parallel()
	for _, stdin := range []string{"", "true |"} {
		u := newUser(t)
		shell := exec.Command(testenv.Need(t, "bash"), "--norc", "--noediting", "-i")
		shell.Env = append(os.Environ(), "PS1=shell$ ", "HISTFILE=/dev/null", "RETAKE="+os.Args[0])
		u.login(shell)
		u.expect("shell$ ")
		before := u.settings()
		u.press(stdin + `$RETAKE -wrap sh -c 'while echo "rea""dy"; read l </dev/tty && [ $l != quit ]; do echo heard $l; done'` + "\r")
		u.expect("ready")
		u.press("one\r")
		u.expect("heard one")
		u.press("\x1a")
		u.expect("Stopped")
		u.expect("shell$ ")
		u.press("fg\r")
		u.expect("done'")
		u.press("two\n")
		u.expect("heard two")
		u.press("quit\r")
		u.expect(`ended 0 "" <nil>`)
		u.expect("shell$ ")
		if u.settings() != before {
			t.Error("the terminal's settings were not restored")
		}
	}
}
