package e2e

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/retake/retake/internal/testenv"
)

// recordOrder records "bug", which reads the stock (event 2), writes that to an
// order (4), and reads the order (6).
func (d *desk) recordOrder() {
	d.t.Helper()
	d.write("stock.txt", "four\n")
	d.record("bug", "cat stock.txt", "echo {last} > order.txt", "cat order.txt")
}

func (w *world) eventIDs(run string) (ids []string) {
	w.t.Helper()
	for _, id := range w.ok("show", run, "--json").get("events.#.id").Array() {
		ids = append(ids, id.String())
	}
	return ids
}

func TestForkEditsAResult(t *testing.T) {
	d := sandboxDesk(t)
	d.recordOrder()
	base := d.eventIDs("bug")
	d.ok("fork", "bug", "--at", base[1], "--output", "none", "--name", "what-if", "--json").says("Scripted answer [none]").
		has("id", "what-if", "base_run_id", "bug", "fork_point.event_id", base[1], "edit.output", "none", "status", "ok")
	for _, turn := range d.wantTurns(3) {
		same(t, "the edited result", "none", turn.Results[0].Text)
	}
	fork := d.eventIDs("what-if")
	same(t, "the shared ids", base[:2], fork[:2])
	if fork[2] == base[2] {
		t.Error("the event after the edit kept its id")
	}
	same(t, "the fork's files", map[string]string{"stock.txt": "four\n", "order.txt": "none\n"}, d.filesOf("what-if"))
	d.run("diff", "what-if", "--json").exits(1).has("first_divergence", "2", "files.#.path", `["order.txt"]`)
	d.run("diff", "what-if").exits(1).says("four", "none", "order.txt", "tokens")

	d.ok("fork", "bug", "--at", "6", "--error", "disk on fire").says("disk on fire")
	d.wantTurns(1)
	d.ok("show", "last", "6", "--json").has("result.error", "disk on fire", "edited", "true")
	d.ok("replay", "last", "--strict")
}

func TestForkIsAWholeRun(t *testing.T) {
	d := sandboxDesk(t)
	d.recordOrder()
	first := d.ok("fork", "bug", "--at", "2", "--output", "none", "--name", "first")
	d.wantTurns(3)
	second := d.ok("fork", "first", "--at", "6", "--output", "lost", "--name", "second")
	results := d.wantTurns(1)[0].Results
	same(t, "both edits", []string{"none", "lost"}, []string{results[0].Text, results[2].Text})

	d.ok("rm", "bug")
	d.ok("gc")
	replaysExactly(d.world, "first", first)
	d.run("diff", "first").exits(2).says("no longer in the store")
	d.ok("rm", "first")
	d.ok("gc")
	d.ok("verify")
	replaysExactly(d.world, "second", second)
	same(t, "the order", "none\n", d.filesOf("second")["order.txt"])
	d.wantTurns(0)
}

func TestForkChangesModelAndSystem(t *testing.T) {
	d := sandboxDesk(t)
	d.recordOrder()
	forked := d.ok("fork", "bug", "--at", "5", "--model", "openai/scripted-2", "--system", "Be brief.")
	for _, turn := range d.wantTurns(2) {
		same(t, "model and system", []string{"scripted-2", "Be brief."}, []string{turn.Model, turn.System})
	}
	same(t, "the shared ids", d.eventIDs("bug")[:4], d.eventIDs("last")[:4])
	replaysExactly(d.world, "last", forked)

	d.ok("fork", "bug", "--at", "6", "--output", "none", "--model", "scripted-3")
	turn := d.wantTurns(1)[0]
	same(t, "both changes", []string{"scripted-3", "none"}, []string{turn.Model, turn.Results[2].Text})
}

func TestValuesFromFiles(t *testing.T) {
	d := sandboxDesk(t)
	d.ok("record", "--name", "bug", "--", "agent", "hello")
	d.wantTurns(1)
	const text, saved = "Sé breve.\nNo más.", "Sé breve.\r\nNo más."
	utf16 := func(order unicode.Endianness) string {
		encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(saved)
		d.must(err)
		return encoded
	}
	for name, content := range map[string]string{
		"plain": text, "crlf": saved, "bom": "\ufeff" + saved, "le": utf16(unicode.LittleEndian), "be": utf16(unicode.BigEndian),
	} {
		d.write(name, content)
		d.ok("fork", "bug", "--at", "1", "--system", "@"+name)
		same(t, name, text, d.wantTurns(1)[0].System)
	}
	d.ok("fork", "bug", "--at", "1", "--system", "@@shop", "--file", "kept.txt=@le")
	same(t, "an escaped @", "@shop", d.wantTurns(1)[0].System)
	same(t, "the bytes of --file", d.read("le"), d.filesOf("last")["kept.txt"])
}

func TestForkWritesAFile(t *testing.T) {
	for _, c := range []struct {
		name, at, file, answer string
		turns                  int
	}{
		{"at event 1", "1", "stock.txt", "nine", 4},
		{"at a tool call", "2", "stock.txt", "nine", 3},
		{"at a later tool call", "6", "order.txt", "nine", 1},
		{"at a later model call", "5", "order.txt", "nine", 2},
		{"after it was read", "3", "stock.txt", "four", 3},
	} {
		t.Run(c.name, func(t *testing.T) {
			d := sandboxDesk(t)
			d.recordOrder()
			before := d.files(".")
			forked := d.ok("fork", "bug", "--at", c.at, "--file", c.file+"=nine", "--file", "new/note.txt=hi").says("Scripted answer [" + c.answer + "]")
			d.wantTurns(c.turns)
			files := d.filesOf("last")
			same(t, "the edited files", []string{"nine", "hi"}, []string{files[c.file], files["new/note.txt"]})
			same(t, "the user's folder", before, d.files("."))
			replaysExactly(d.world, "last", forked)
		})
	}
}

func TestForkSetsTheFolderToTheSnapshot(t *testing.T) {
	d := sandboxDesk(t)
	d.record("bug", "od -An -N12 -tx1 /dev/urandom | tr -d ' ' | tee ticket.txt", "echo ready", "cat ticket.txt")
	ticket := d.read("ticket.txt")
	d.must(os.Remove(d.path("ticket.txt")))
	forked := d.ok("fork", "bug", "--at", "4", "--output", "set").says("Drift at event 2")
	results := d.wantTurns(2)[1].Results
	same(t, "the ticket, as printed and as read later", []string{ticket, ticket}, []string{results[0].Text, results[2].Text})
	same(t, "the replay's output", forked.stdout, d.ok("replay", "last").stdout)
}

func TestForkWithACommandKeepsNewerCode(t *testing.T) {
	d := sandboxDesk(t)
	d.write("tool.sh", "echo old")
	commands := []string{"echo made > made.txt", "sh tool.sh; cat made.txt"}
	d.record("bug", commands...)
	d.write("tool.sh", "echo new")

	d.ok("fork", "bug", "--at", "2", "--output", "ok").says("[old\nmade]")
	forked := d.ok("fork", "bug", "--at", "2", "--output", "ok", "--", "agent", doing(commands...)).says("[new\nmade]")
	d.write("tool.sh", "echo newest")
	replaysExactly(d.world, "last", forked)
}

func TestForkThatDivergesStoresNothing(t *testing.T) {
	d := sandboxDesk(t)
	d.recordOrder()
	d.run("fork", "bug", "--at", "4", "--output", "x", "--name", "never", "--json", "--", "agent", "-limit", "1", doing("cat stock.txt", "echo {last} > order.txt", "cat order.txt")).
		exits(1).has("verdict", "diverged", "divergence.reason", "missing")
	d.run("fork", "bug", "--at", "4", "--output", "x", "--name", "never", "--", "agent", "Any teapots?").
		exits(1).says("Divergence at event 1", "teapots", "nothing was stored")
	d.wantTurns(0)
	d.ok("ls", "--json").has("#.id", `["bug"]`)
	d.ok("verify")
}

func TestForkNeedsItsKey(t *testing.T) {
	d := sandboxDesk(t)
	d.recordOrder()
	d.with("OPENAI_API_KEY=").run("fork", "bug", "--at", "2", "--output", "x").exits(2).says("set OPENAI_API_KEY")
	d.wantTurns(0)
}

func TestPatchApplies(t *testing.T) {
	git := testenv.Need(t, "git")
	d := sandboxDesk(t)
	d.write("gone.txt", "bye\n")
	d.write("run.sh", "true\n")
	d.write("list.txt", "a\r\nb\r\nc")
	d.write("change.sh", strings.Join([]string{
		"rm gone.txt", "chmod +x run.sh", "printf 'a\\r\\nB\\r\\nc' > list.txt", "mkdir sub", "echo é > 'sub/new é.txt'",
		"printf '\\0\\1\\377' > blob.bin", "ln -s run.sh link", ": > empty",
	}, "\n"))
	d.record("bug", "echo true", "{last}")
	d.ok("fork", "bug", "--at", "2", "--output", "sh change.sh")

	apply := d.program(git, "apply")
	apply.Stdin = strings.NewReader(d.run("diff", "last", "--patch").exits(1).stdout)
	d.finish(apply).exits(0)
	same(t, "the patched folder", d.filesOf("last"), d.files("."))
	same(t, "the binary file", "\x00\x01\xff", d.read("blob.bin"))
	d.finish(d.program("sh", "-c", "test -x run.sh")).exits(0)
}
