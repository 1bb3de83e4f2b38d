//go:build unix

package e2e

import (
	"crypto/rand"
	"fmt"
	mathrand "math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/retake/retake/internal/testenv"
)

// busywork returns n commands that each change a file.
func busywork(n int) string { return doing(slices.Repeat([]string{"echo more >> log.txt"}, n)...) }

func TestKilledRecorder(t *testing.T) {
	d := newDesk(t)
	random := mathrand.New(mathrand.NewPCG(1, 1))
	for round := range 12 {
		name := fmt.Sprint("killed-", round)
		// The agent then waits for a second line, so it never ends first.
		j := d.start("record", "--name", name, "--", "agent").send(busywork(12) + "\n").await("Recording")
		if n := random.IntN(10); n > 0 {
			j.await(fmt.Sprintf("reply %d:", n))
		}
		time.Sleep(time.Duration(random.IntN(8000)) * time.Microsecond) // chooses the moment; waits for nothing
		d.must(j.cmd.Process.Kill())
		j.in.Close()
		seen := int64(strings.Count(j.wait().stdout, "reply "))

		d.ok("verify")
		r := d.ok("show", name, "--json").has("metadata.status", "interrupted")
		if events := r.get("events.#").Int(); events < 2*seen-1 {
			t.Errorf("the agent saw %d replies, but the run has %d events:\n%s", seen, events, r)
		}
	}
	d.ok("gc")
	d.ok("verify", "--json").has("runs", "12")

	j := d.start("record", "--", "agent").send(busywork(2) + "\n").await("reply 3:")
	d.ok("ls", "--json").has("0.status", "running")
	d.run("replay", "last").exits(2).says("still being recorded")
	d.must(j.cmd.Process.Kill())
	j.in.Close()
	j.wait()
	d.ok("replay", "last", "--no-sandbox", "--json").has("verdict", "identical", "matched", "3")
}

func TestEightRecordersBesideGC(t *testing.T) {
	d := newDesk(t)
	var jobs []*job
	var folders []*world
	for i := range 8 {
		w := d.with()
		w.dir = t.TempDir()
		w.write("shared.txt", "the same in every folder")
		w.write("own.txt", fmt.Sprint(i))
		folders, jobs = append(folders, w), append(jobs, w.start("record", "--name", fmt.Sprint("run-", i), "--", "agent"))
	}
	for round := 1; round <= 4; round++ {
		folders[0].ok("record", "--name", "litter", "--", "agent", doing("true"))
		for _, j := range jobs {
			j.send(busywork(2) + "\n")
		}
		d.ok("rm", "litter")
		d.ok("gc")
		for _, j := range jobs {
			j.await(fmt.Sprintf("reply %d:", 3*round))
		}
	}
	for i, j := range jobs {
		j.in.Close()
		j.wait().exits(0)
		same(t, "the last snapshot", folders[i].files("."), d.filesOf(fmt.Sprint("run-", i)))
	}
	d.ok("verify", "--json").has("runs", "8", "events", "160")
}

func TestGCClearsOnlyAbandonedScratch(t *testing.T) {
	for name, flag := range map[string]string{"sandbox": "--no-sandbox=false", "no sandbox": "--no-sandbox"} {
		t.Run(name, func(t *testing.T) {
			if name == "sandbox" {
				needSandbox(t)
			}
			d := newDesk(t)
			d.record("bug", "true")
			// This ends once nobody reads what it prints.
			j := d.start("replay", "bug", flag, "--", "sh", "-c", "while echo waiting; do sleep 0.1; done").await("waiting")
			d.ok("gc", "--json").has("scratch_folders", "0")
			d.must(j.cmd.Process.Kill())
			_ = j.cmd.Wait() // it was killed
			d.ok("gc", "--json").has("scratch_folders", "1")
			left, err := os.ReadDir(filepath.Join(d.store, "scratch"))
			d.must(err)
			same(t, "entries left", 0, len(left))
		})
	}
}

func TestFullDisk(t *testing.T) {
	bwrap := testenv.Need(t, "bwrap")
	d := newDesk(t)
	small := []string{"--dev-bind", "/", "/", "--size", "1048576", "--tmpfs", d.store}
	d.must(os.Mkdir(d.store, 0o700))
	if out, err := exec.Command(bwrap, append(small, "true")...).CombinedOutput(); err != nil {
		testenv.Missing(t, fmt.Sprintf("cannot mount a small disk here: %v: %s", err, out))
	}
	// The disk lasts as long as this script, which fills it in the second round.
	const script = `retake record --name full -- agent "$0"; status=$?
		retake verify || exit
		rm "$RETAKE_STORE/filler"; cp -R "$RETAKE_STORE" saved; exit $status`
	prompt := doing("echo before", `cat /dev/zero > "$RETAKE_STORE/filler"`, "head -c 300000 /dev/urandom | od -An -tx1", "echo after")
	r := d.finish(d.program(bwrap, append(small, "sh", "-c", script, prompt)...)).exits(2).says("reply 5: Scripted answer [after]", "disk is full")
	same(t, "warnings", 1, strings.Count(r.stderr, "The agent goes on"))
	d.wantTurns(5)

	saved := d.with("RETAKE_STORE=saved")
	saved.ok("verify")
	saved.ok("show", "full", "--json").has("metadata.status", "interrupted", "events.1.result.output", "before\n", "events.2.status", "200")
}

func TestVerifyFindsAFlippedByte(t *testing.T) {
	d := newDesk(t)
	d.record("whole", "true")
	marker := rand.Text() // too short and too random to be compressed
	d.write("marked.txt", marker)
	d.record("marked", "true")
	data := []byte(d.read(d.database()))
	at := strings.Index(string(data), marker)
	if at < 0 {
		t.Fatal("the database does not hold the file's bytes")
	}
	data[at+5] ^= 1
	d.write(d.database(), string(data))

	d.run("verify").exits(1).says(`run "marked"`)
	d.run("verify", "--json").exits(1).has("damaged", `["marked"]`)
	d.ok("verify", "whole")
	d.run("checkout", "marked", t.TempDir()).exits(2).says("damaged")
	d.run("export", "marked", "-o", "marked.retake").exits(2).says("damaged")
	if _, err := os.Stat(d.path("marked.retake")); err == nil {
		t.Error("a failed export left a file")
	}
	d.ok("rm", "marked")
	d.ok("gc")
	d.ok("verify")
}
