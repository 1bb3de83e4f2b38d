package e2e

import (
	"net"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestUserFilesStayAsTheyWere(t *testing.T) {
	for name, flags := range map[string][]string{"sandbox": nil, "no sandbox": {"--no-sandbox"}} {
		t.Run(name, func(t *testing.T) {
			if flags == nil {
				needSandbox(t)
			}
			d := newDesk(t)
			d.write("log.txt", "start\n")
			d.write(".gitignore", "cache\n")
			d.write("cache/kept", "ignored\n")
			d.write(filepath.Join(d.home, ".history"), "start\n")
			scribble := "echo more >> log.txt; echo more >> '" + d.path("log.txt") + "'; echo more >> cache/kept; pwd"
			if flags == nil {
				scribble += "; echo more >> ~/.history; touch ~/new"
			}
			commands := []string{scribble, "echo {last} > " + d.path("where.txt") + "; cat log.txt", scribble}
			d.record("bug", commands...)
			d.write("log.txt", "start\n")
			d.write("since.txt", "written since\n")
			folder, home := d.files("."), d.files(d.home)

			fork := []string{"fork", "bug", "--at", "2", "--output", "elsewhere"}
			own := []string{"--", "agent", doing(commands...)}
			for _, args := range [][]string{
				slices.Concat([]string{"replay", "bug", "--strict"}, flags),
				slices.Concat([]string{"replay", "bug", "--strict"}, flags, own),
				slices.Concat(fork, flags),
				slices.Concat(fork, flags, own),
				slices.Concat([]string{"replay", "last", "--strict"}, flags),
			} {
				r := d.ok(args...)
				if flags != nil {
					r.says("will really run again: shell ×")
				}
				same(t, "the folder after "+r.String(), folder, d.files("."))
				same(t, "the home folder after "+r.String(), home, d.files(d.home))
			}
			same(t, "the fork's own file", "elsewhere\n", d.filesOf("last")["where.txt"])
		})
	}
}

func TestStoreInsideTheFolder(t *testing.T) {
	d := sandboxDesk(t)
	d.world = d.with("RETAKE_STORE=.retake")
	d.recordOrder()
	for _, flag := range []string{"--no-sandbox=false", "--no-sandbox"} {
		d.ok("replay", "bug", "--strict", flag)
		d.ok("fork", "bug", "--at", "2", "--output", "none", flag)
		same(t, "the fork's files", map[string]string{"stock.txt": "four\n", "order.txt": "none\n"}, d.filesOf("last"))
	}
	d.ok("verify")
}

// greet serves the word "reached" until the test ends, and returns its address.
func greet(w *world, network, address string) string {
	l, err := net.Listen(network, address)
	w.must(err)
	w.t.Cleanup(func() { l.Close() })
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			_, _ = conn.Write([]byte("reached"))
			conn.Close()
		}
	}()
	return l.Addr().String()
}

func TestToolsReachOnlyWhatIsAllowed(t *testing.T) {
	d := sandboxDesk(t)
	short, err := os.MkdirTemp("", "s") // a socket's path has about 100 bytes
	d.must(err)
	defer os.RemoveAll(short)
	allowed := greet(d.world, "tcp", "127.0.0.1:0")
	d.record("bug", "echo ready",
		"agent -dial tcp,"+allowed,
		"agent -dial tcp,"+greet(d.world, "tcp", "127.0.0.1:0"),
		"agent -dial unix,"+greet(d.world, "unix", filepath.Join(short, "s")),
		"agent -dial unix,"+greet(d.world, "unix", d.path("s")),
		"agent -dial unix,"+greet(d.world, "unix", filepath.Join(d.home, "s")))
	d.ok("show", "bug", "--json").has(`events.#(result.output=="reached")#.number`, "[4,6,8,10,12]")

	d.ok("replay", "bug", "--json").has("drift.#.event", "[4,6,8,10,12]")
	d.ok("replay", "bug", "--json", "--allow", allowed).has("drift.#.event", "[6,8,10,12]")

	const reached = `events.#(result.output=="reached")#.number`
	fork := []string{"fork", "bug", "--at", "2", "--output", "go"}
	d.ok(fork...)
	d.ok("show", "last", "--json").has(reached, "[]")
	d.ok(append(fork, "--allow", allowed)...).says("can reach " + allowed)
	d.ok("show", "last", "--json").has(reached, "[4]")
	d.ok(append(fork, "--network")...).says("network is open")
	d.ok("show", "last", "--json").has("events.3.result.output", "reached", "events.5.result.output", "reached")
}

func TestWithoutBubblewrap(t *testing.T) {
	d := newDesk(t)
	bare := d.with("PATH=" + filepath.Dir(binary))
	recorded := bare.ok("record", "--", "agent", "hello")
	bare.run("replay", "last").exits(2).says("sandbox", "--no-sandbox")
	bare.run("fork", "last", "--at", "1", "--system", "Be brief.").exits(2).says("sandbox", "--no-sandbox")
	bare.ok("doctor", "--json").has("checks.1.name", "sandbox", "checks.1.status", "warning")
	same(t, "the replay", recorded.stdout, bare.ok("replay", "last", "--no-sandbox").stdout)
	d.wantTurns(1)
}

func TestALinkToATemporaryFolderStillLeadsThere(t *testing.T) {
	d := sandboxDesk(t)
	packages, err := os.MkdirTemp("", "retake-packages-") // apart from the test's own folders, which variables name
	d.must(err)
	defer os.RemoveAll(packages)
	d.write(filepath.Join(packages, "lib"), "installed")
	d.must(os.Symlink(packages, d.path("node_modules")))
	d.record("base", "cat node_modules/lib")
	d.ok("replay", "base", "--strict").says("[installed]")
}
