package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"github.com/retake/retake/internal/console"
	"github.com/retake/retake/internal/testenv"
)

const (
	nobody = 65534
	// outsideVariable names a folder that is neither temporary nor under home.
	outsideVariable = "RETAKE_TEST_OUTSIDE"
)

// TestMain lets the test binary stand in for retake, and for the tools that a
// command runs.
func TestMain(m *testing.M) {
	Main()
	switch args := os.Args[1:]; {
	case len(args) > 0 && args[0] == "-wrap":
		b := must(Open(context.Background(), Config{Dir: args[1], Scratch: args[2]}))
		must(b.Run(context.Background(), console.Command{Args: args[3:], Stdin: os.Stdin, Stdout: os.Stdout}))
		_ = b.Close()
	case len(args) > 0 && args[0] == "-dial":
		for _, address := range args[1:] {
			fmt.Println(dial(address))
		}
	default:
		m.Run()
	}
}

// dial returns the greeting of the server at NETWORK=ADDRESS. With own- in
// front, it starts that server first.
func dial(target string) string {
	network, address, _ := strings.Cut(target, "=")
	if network, own := strings.CutPrefix(network, "own-"); own {
		l := must(net.Listen(network, address))
		go greet(l, "own")
		return dial(network + "=" + l.Addr().String())
	}
	conn, err := net.Dial(network, address)
	if err != nil {
		return "refused"
	}
	defer conn.Close()
	return string(must(io.ReadAll(conn)))
}

func greet(l net.Listener, greeting string) {
	for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
		_, _ = io.WriteString(conn, greeting)
		_ = conn.Close()
	}
}

// serve starts a server outside the sandbox, and returns the target for dial.
func serve(t *testing.T, network, address string) string {
	t.Helper()
	l := must(net.Listen(network, address))
	t.Cleanup(func() { _ = l.Close() })
	go greet(l, "host")
	return network + "=" + l.Addr().String()
}

// dialFrom returns what each target says to a tool in b.
func dialFrom(t *testing.T, b *Box, cfg Config, targets ...string) string {
	t.Helper()
	self := must(os.Open("/proc/self/exe"))
	defer self.Close()
	check(t, copyFile(fmt.Sprint("/proc/self/fd/", self.Fd()), filepath.Join(b.Files(), "tool")))
	return strings.Join(strings.Fields(runIn(t, b, cfg, append([]string{"./tool", "-dial"}, targets...)...)), " ")
}

func needSandbox(t *testing.T) {
	t.Helper()
	if support := Probe(t.Context()); !support.Available {
		testenv.Missing(t, support.Reason)
	}
}

func open(t *testing.T, m method, cfg Config) *Box {
	t.Helper()
	b, err := openWith(t.Context(), m, cfg, must(parseServices(cfg.Allow)))
	check(t, err)
	t.Cleanup(func() { check(t, b.Close()) })
	return b
}

// eachMethod runs a test with each method that this machine has.
func eachMethod(t *testing.T, test func(*testing.T, method)) {
	t.Helper()
	needSandbox(t)
	for m, name := range []string{ownOverlays: "own overlays", bwrapOverlays: "bwrap overlays", noOverlays: "no overlays"} {
		t.Run(name, func(t *testing.T) {
			b, err := openWith(t.Context(), method(m), Config{Dir: t.TempDir(), Scratch: t.TempDir()}, nil)
			if err != nil {
				t.Skip(err) // Probe has shown that another method works.
			}
			check(t, b.Close())
			test(t, method(m))
		})
	}
}

// outside returns a new folder that the sandbox shows through its read-only root.
func outside(t *testing.T) string {
	t.Helper()
	parent := os.Getenv(outsideVariable)
	if parent == "" {
		parent = must(os.UserCacheDir())
	}
	if parent, _ = resolve(parent); withinAny(parent, []string{"/tmp", "/var/tmp"}) || os.MkdirAll(parent, 0o755) != nil {
		t.Skip("the cache folder is temporary; set " + outsideVariable + " to a folder that is not")
	}
	dir := must(os.MkdirTemp(parent, "retake-test-"))
	t.Cleanup(func() { check(t, os.RemoveAll(dir)) })
	return dir
}

func TestAsOrdinaryUser(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("the other tests already run as one")
	}
	needSandbox(t)
	dir, err := os.MkdirTemp("/var/lib", "retake-test-")
	if err != nil {
		testenv.Missing(t, err.Error())
	}
	defer os.RemoveAll(dir)
	check(t, os.Chown(dir, nobody, nobody))
	check(t, copyFile("/proc/self/exe", dir+"/test"))
	cmd := exec.Command(dir+"/test", "-test.skip=PythonAndNode") // Root's may be out of its reach.
	cmd.Dir, cmd.Env = dir, append(os.Environ(), outsideVariable+"="+dir, "TMPDIR=/tmp")
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}

func TestChangesAreThrownAway(t *testing.T) {
	eachMethod(t, func(t *testing.T, m method) {
		for _, parent := range []string{t.TempDir(), outside(t)} {
			cfg := usualConfig(t, parent)
			before := contents(t, parent)
			b := open(t, m, cfg)
			root := must(os.OpenRoot(b.Files()))
			check(t, root.WriteFile("given", []byte("given\n"), 0o644))

			got := runIn(t, b, cfg, "sh", "-ec", `
				cat given notes .git/HEAD ~/.settings; ls -A ~/.local/share/retake
				echo changed >notes; rm -r .git; mkdir .git a b; ln notes a/link; chmod 555 a; touch /tmp/t /var/tmp/t /run/t /dev/shm/t
				(echo changed >~/.settings) 2>/dev/null && echo home is writable
				touch ~/../escaped 2>/dev/null || true
				grep -E '^Cap(Eff|Prm|Amb)' /proc/self/status | grep -v '\s0*$' || true
				for f in /usr /proc/sys/kernel/core_pattern; do [ ! -w $f ]; done`)
			want := "given\nnotes\nhead\nhome\n"
			if m != noOverlays {
				want += "home is writable\n"
			}
			if got != want {
				t.Errorf("printed %q, want %q", got, want)
			}
			if text := must(root.ReadFile("a/link")); string(text) != "changed\n" {
				t.Errorf("after the run, Files has %q", text)
			}
			check(t, errors.Join(root.Close(), b.Close()))
			if diff := cmp.Diff(before, contents(t, parent)); diff != "" {
				t.Errorf("the host's files changed:\n%s", diff)
			}
			if left := must(os.ReadDir(cfg.Scratch)); len(left) > 0 {
				t.Errorf("left %v", left)
			}
		}
	})
}

func TestFolderMayBeAnywhere(t *testing.T) {
	eachMethod(t, func(t *testing.T, m method) {
		for _, parent := range []string{t.TempDir(), outside(t)} {
			cfg := usualConfig(t, parent)
			check(t, os.Symlink(cfg.Dir, parent+"/link"))
			check(t, os.Symlink("lost/project", parent+"/dangling"))
			for dir, want := range map[string]string{
				cfg.Home: "project", parent: "link", parent + "/link": "notes", parent + "/dangling": "",
				cfg.Home + "/gone/too": "", parent + "/gone/too": "", "/retake-gone/too": "", cfg.Hide[0] + "/demo": "",
			} {
				cfg.Dir = dir
				got := runIn(t, open(t, m, cfg), cfg, "sh", "-ec", `printenv PWD; cd "$0"; touch made; ls; ls -A ~/.local/share/retake; cat ~/.settings`, dir)
				if !strings.HasPrefix(got, dir+"\n") || !strings.Contains(got, want) || strings.Contains(got, "runs.db") {
					t.Errorf("in %s: %q", dir, got)
				}
				if _, err := os.Stat(dir + "/made"); err == nil {
					t.Errorf("%s was written to", dir)
				}
			}
		}
	})
}

func TestRootInAnotherUsersFolder(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can be there")
	}
	eachMethod(t, func(t *testing.T, m method) {
		theirs := usualConfig(t, outside(t))
		check(t, exec.Command("chown", "-R", fmt.Sprint(nobody), theirs.Home).Run())
		check(t, exec.Command("chmod", "-R", "go=", theirs.Home).Run())
		cfg := usualConfig(t, t.TempDir())
		cfg.Dir = theirs.Dir
		if got := runIn(t, open(t, m, cfg), cfg, "sh", "-ec", `echo more >>notes; cat "$PWD/notes"`); got != "notes\nmore\n" {
			t.Errorf("printed %q", got)
		}
	})
}

func TestMountsUnderHomeStayVisible(t *testing.T) {
	eachMethod(t, func(t *testing.T, m method) {
		cfg := usualConfig(t, t.TempDir())
		for _, dir := range []string{cfg.Home + "/disk", cfg.Dir + "/disk"} {
			check(t, os.Mkdir(dir, 0o755))
			if unix.Mount("tmpfs", dir, "tmpfs", 0, "") != nil {
				t.Skip("this user cannot mount")
			}
			t.Cleanup(func() { check(t, unix.Unmount(dir, unix.MNT_DETACH)) })
			write(t, dir+"/file", "mounted\n")
		}
		before := contents(t, cfg.Home)
		got := runIn(t, open(t, m, cfg), cfg, "sh", "-c", `cat disk/file ~/disk/file; echo | tee disk/file ~/disk/file ~/.settings >/dev/null 2>&1; true`)
		if diff := cmp.Diff(before, contents(t, cfg.Home)); got != "mounted\nmounted\n" || diff != "" {
			t.Errorf("printed %q\n%s", got, diff)
		}
	})
}

func TestNamedTemporaryFilesStayUsable(t *testing.T) {
	eachMethod(t, func(t *testing.T, m method) {
		temporary := func() string {
			dir := must(os.MkdirTemp("/tmp", "retake-test-"))
			t.Cleanup(func() { check(t, os.RemoveAll(dir)) })
			return dir
		}
		venv, library, data, other := temporary(), temporary(), temporary(), temporary()
		write(t, venv+"/bin/agent", "#!/bin/sh\ncat ${0%/*}/../lib $PYTHONPATH/module ${1#*=}; ! test -e "+other)
		write(t, venv+"/lib", "lib ")
		write(t, library+"/module", "module ")
		write(t, data+"/data", "data")
		cfg := usualConfig(t, t.TempDir())
		cfg.Args = []string{"agent", "--data=" + data + "/data"}
		cfg.Env = append(cfg.Env, "PATH=/usr/bin:/bin:"+venv+"/bin", "PYTHONPATH="+library)
		if got := runIn(t, open(t, m, cfg), cfg, cfg.Args...); got != "lib module data" {
			t.Errorf("printed %q", got)
		}
	})
}

func TestHostServersAreOutOfReach(t *testing.T) {
	eachMethod(t, func(t *testing.T, m method) {
		for _, nested := range []bool{false, true} { // Nested leaves only the mounts to stop them.
			elsewhere := outside(t)
			cfg := usualConfig(t, elsewhere)
			cfg.Nested = nested
			t.Chdir(elsewhere)
			serve(t, "unix", "relative")
			targets := []string{
				serve(t, "tcp", "127.0.0.1:0"), serve(t, "unix", "@"+elsewhere), "unix=" + elsewhere + "/relative",
				serve(t, "unix", cfg.Dir+"/s"), serve(t, "unix", cfg.Home+"/s"), serve(t, "unix", elsewhere+"/a b"),
			}
			b := open(t, m, cfg)
			go greet(b.Listener(), "proxy")
			got := dialFrom(t, b, cfg, append(targets,
				"tcp="+b.Listener().Addr().String(), "own-tcp=127.0.0.1:0", "own-unix=mine", "own-unix=/tmp/mine", "own-unix=@mine")...)
			if want := strings.Repeat("refused ", len(targets)) + "proxy own own own own"; got != want {
				t.Errorf("nested %v: got %q, want %q", nested, got, want)
			}
		}
	})
}

func TestLaterServerIsOutOfReach(t *testing.T) {
	if landlockVersion() < landlockNamedSockets {
		t.Skip("this kernel's Landlock does not know named sockets")
	}
	eachMethod(t, func(t *testing.T, m method) {
		cfg := usualConfig(t, t.TempDir())
		b := open(t, m, cfg)
		if got := dialFrom(t, b, cfg, serve(t, "unix", outside(t)+"/s")); got != "refused" {
			t.Errorf("got %q", got)
		}
	})
}

func TestAllowAndNetwork(t *testing.T) {
	eachMethod(t, func(t *testing.T, m method) {
		first, second, closed := serve(t, "tcp", "127.0.0.1:0"), serve(t, "tcp", "127.0.0.2:0"), serve(t, "tcp", "127.0.0.1:0")
		byName := strings.Replace(first, "127.0.0.1", "localhost", 1)
		cfg := usualConfig(t, t.TempDir())
		cfg.Allow = []string{strings.TrimPrefix(byName, "tcp="), strings.TrimPrefix(second, "tcp=")}
		if got := dialFrom(t, open(t, m, cfg), cfg, byName, first, second, closed); got != "host host host refused" {
			t.Errorf("with Allow: %q", got)
		}
		cfg.Network = true
		b := open(t, m, cfg)
		go greet(b.Listener(), "proxy")
		if got := dialFrom(t, b, cfg, closed, "tcp="+b.Listener().Addr().String()); got != "host proxy" {
			t.Errorf("with Network: %q", got)
		}
	})
}

// The services here exist nowhere, so the command only looks at what listens for them.
func TestAllowGivesNamesAndAddressesAPlace(t *testing.T) {
	eachMethod(t, func(t *testing.T, m method) {
		cfg := usualConfig(t, t.TempDir())
		cfg.Port, cfg.Allow = 80, []string{"API.example.test:443", "192.0.2.1:443"}
		want := []string{"127.77.0.1 api.example.test\n", "01004D7F:01BB", "010200C0:01BB", "0100007F:0050"}
		if hasIPv6() {
			cfg.Allow, want = append(cfg.Allow, "[2001:db8::1]:443"), append(want, "B80D0120000000000000000001000000:01BB")
		}
		got := runIn(t, open(t, m, cfg), cfg, "sh", "-c", "cat /etc/hosts /proc/net/tcp*")
		for _, text := range want {
			if !strings.Contains(got, text) {
				t.Errorf("no %q in\n%s", text, got)
			}
		}
	})
}

func TestNestedSandbox(t *testing.T) {
	needSandbox(t)
	nest := []string{"bwrap", "--unshare-user", "--ro-bind", "/", "/"}
	if exec.Command("bwrap", append([]string{"--dev-bind", "/", "/"}, append(nest, "true")...)...).Run() != nil {
		t.Skip("bubblewrap does not nest on this machine")
	}
	cfg := usualConfig(t, t.TempDir())
	cfg.Args = []string{"npx", "@openai/codex@latest"}
	b := must(Open(t.Context(), cfg))
	defer b.Close()
	if got := runIn(t, b, cfg, append(nest, "cat", "notes")...); got != "notes\n" {
		t.Errorf("printed %q", got)
	}
}

func TestAgentCanWriteItsState(t *testing.T) {
	eachMethod(t, func(t *testing.T, m method) {
		cfg := usualConfig(t, t.TempDir())
		cfg.Args = []string{"sh", "-c", "cd src && codex exec"}
		write(t, cfg.Home+"/.codex/state", "old\n")
		got := runIn(t, open(t, m, cfg), cfg, "sh", "-ec", "echo new >>~/.codex/state; cat ~/.codex/state")
		if kept := must(os.ReadFile(cfg.Home + "/.codex/state")); got != "old\nnew\n" || string(kept) != "old\n" {
			t.Errorf("inside %q, outside %q", got, kept)
		}
	})
}

func TestPythonAndNodeRun(t *testing.T) {
	needSandbox(t)
	for _, args := range [][]string{
		{testenv.Need(t, "python3"), "-c", "import multiprocessing as m; m.Lock(); print(open('notes').read(), end='')"},
		{testenv.Need(t, "node"), "-e", "process.stdout.write(child_process.execSync('cat notes'))"},
	} {
		cfg := usualConfig(t, t.TempDir())
		cfg.Home, cfg.Args, cfg.Env = os.Getenv("HOME"), args, os.Environ()
		b := must(Open(t.Context(), cfg))
		if got := runIn(t, b, cfg, args...); got != "notes\n" {
			t.Errorf("%s printed %q", args[0], got)
		}
		check(t, b.Close())
	}
}

func TestErrors(t *testing.T) {
	needSandbox(t)
	cfg := usualConfig(t, t.TempDir())
	b := must(Open(t.Context(), cfg))
	defer b.Close()
	if _, err := b.Run(t.Context(), console.Command{Args: []string{"no-such-agent"}}); !errors.Is(err, console.ErrNotFound) {
		t.Errorf("Run = %v", err)
	}

	programs := t.TempDir()
	t.Setenv("PATH", programs)
	for _, want := range []string{"not installed", "no permission"} {
		_, err := Open(t.Context(), cfg)
		if !errors.Is(err, ErrUnavailable) || !strings.Contains(err.Error(), want) {
			t.Errorf("Open = %v, want %q", err, want)
		}
		write(t, programs+"/bwrap", "#!/bin/sh\necho 'bwrap: no permission' >&2; exit 1")
	}
}

func TestEverythingDiesWithRetake(t *testing.T) {
	needSandbox(t)
	scratch := t.TempDir()
	cmd := exec.Command(os.Args[0], "-wrap", t.TempDir(), scratch, "sh", "-c", "setsid sleep 600 & echo; sleep 600")
	out := must(cmd.StdoutPipe())
	check(t, cmd.Start())
	must(out.Read(make([]byte, 1)))
	if removed, err := Sweep(scratch); removed != 0 || err != nil {
		t.Errorf("beside a running sandbox, Sweep = %d, %v", removed, err)
	}
	check(t, cmd.Process.Kill())
	must(io.ReadAll(out)) // It returns once nothing inside has the pipe.
	_ = cmd.Wait()
	if removed, err := Sweep(scratch); removed != 1 || err != nil {
		t.Errorf("Sweep = %d, %v", removed, err)
	}
}

// Only a controlling terminal can be typed into by a program, and the user's is never the command's.
func TestCommandHasItsOwnTerminal(t *testing.T) {
	needSandbox(t)
	for _, interactive := range []bool{false, true} {
		master, tty, err := pty.Open()
		check(t, err)
		cmd := exec.Command(os.Args[0], "-wrap", t.TempDir(), t.TempDir(), "sh", "-c", `cut -d' ' -f7 /proc/self/stat`)
		cmd.Stdout, cmd.SysProcAttr = tty, &syscall.SysProcAttr{Setsid: true, Setctty: true, Ctty: 1}
		if interactive {
			cmd.Stdin = tty
		}
		check(t, cmd.Run())
		var device uint64
		must(fmt.Fscan(master, &device))
		if users := must(tty.Stat()).Sys().(*syscall.Stat_t).Rdev; device == users || (device != 0) != interactive {
			t.Errorf("interactive %v: the command's terminal is %d, the user's %d", interactive, device, users)
		}
		check(t, errors.Join(master.Close(), tty.Close()))
	}
}

func FuzzSocketNames(f *testing.F) {
	f.Add("/run/a b", "12345")
	f.Fuzz(func(t *testing.T, name, inode string) {
		got := socketNames("Num RefCount Protocol Flags Type St Inode Path\n0: 2 0 10000 0001 01   " + inode + " " + name + "\n")
		plain := inode != "" && !strings.ContainsAny(inode, " \n") && name != "" && name[0] != '@' && !strings.Contains(name, "\n")
		if plain && (len(got) != 1 || got[0] != name) {
			t.Errorf("got %q", got)
		}
	})
}
