package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/retake/retake/internal/testenv"
)

// testdata/format1 has a store and an archive as the first release wrote them,
// with a scripted model and a fictional shop. They are never made anew: every
// later version must open them.
func TestFormat1Opens(t *testing.T) {
	t.Parallel()
	old, imported := newWorld(t), newWorld(t)
	db, err := os.ReadFile("testdata/format1/retake.db")
	old.must(err)
	old.write(filepath.Join(old.store, "retake.db"), string(db))
	old.ok("verify")
	old.ok("ls", "--json").has("#.id", `["demo-fork","demo-run","shop-fork","shop"]`, "#.totals.events", "[22,17,3,3]")
	old.run("diff", "demo-fork", "--json").exits(1).has("first_divergence", "9")
	old.ok("show", "demo-run", "16", "--json").has("decision", "PR #142")

	imported.copyIn("e2e/testdata/format1/shop-fork.retake")
	imported.ok("import", "shop-fork.retake")
	testenv.Need(t, "sh")
	testenv.Need(t, "curl")
	for _, w := range []*world{old, imported} {
		w.ok("show", "shop-fork", "--json").has("events.1.result.output", "0", "events.2.response.content.0.text", "Scripted: the stock is 0")
		w.ok("checkout", "shop-fork", "--at", "start", "files")
		same(t, "a file", "3", w.read("files/stock.txt"))
		w.dir = w.path("files")
		w.ok("replay", "shop-fork", "--strict", "--no-sandbox", "--", "sh", "agent.sh").says("the stock is 0")
	}
}
