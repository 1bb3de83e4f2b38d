package e2e

import (
	"fmt"
	"testing"

	"github.com/retake/retake/internal/browsertest"
)

func TestBrowserListsSearchesAndCompares(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	made := func(id, month string) object {
		return object{"id": id, "created_at": "2025-" + month + "-15T12:00:00Z"}
	}
	forkOf := func(base, output string) object {
		return object{"base_run_id": base, "fork_point": object{"event_id": "e2"}, "edit": object{"output": output}}
	}
	mugs := modelEvent("claude-sonnet-4-6", "Count the mugs.", "I will look.")
	w.importRun(made("mugs", "01"), mugs, toolEvent("stock", "four"))
	w.importRun(made("pots", "02").and(object{"status": "failed"}), modelEvent("homemade", "Count the pots.", "I will look."), toolEvent("stock", "one cracked Teapot"))
	w.importRun(made("mugs-2", "03").and(forkOf("mugs", "nine")), mugs, toolEvent("stock", "nine"))
	w.importRun(made("mugs-3", "04").and(forkOf("mugs-2", "dozens")), mugs, toolEvent("stock", "dozens"))
	p := w.browse(w.serve())

	p.SeesAll(listedRuns, "mugs", "mugs-2", "mugs-3", "pots")
	p.Until(`(([base, fork, next, other]) => base < fork && fork < next && other === base)([...document.querySelectorAll(%s)].map((id) => id.getBoundingClientRect().left))`, listedRuns)
	p.Sees("[data-run=mugs]", "Count the mugs.", "ok", "claude-sonnet-4-6", "110", "$0.0004", "2.0s")
	p.Sees("[data-run=mugs-2]", "result → nine")
	p.SeesAll("[data-run=pots] .figure:not(:has(time))", "2", "110", "", "2.0s")

	p.Press("/dozens")
	p.At("/?search=dozens")
	p.SeesAll("tr:not(.context) mark", "dozens")
	p.Press(browsertest.Escape)
	p.SeesAll("#search:not(:focus), tr:not(.context) .id", "dozens", "mugs-3")
	p.Fill("#search", "kettle")
	p.Sees("#results", "No run matches")
	p.Fill("#search", "teapot")
	p.SeesAll(listedRuns, "pots")
	p.Click("tr[data-run] a", "event 2", "one cracked Teapot")
	selects(p, "", 2)
	p.Back()
	p.At("/?search=teapot")
	p.SeesAll("#search, "+listedRuns, "teapot", "pots")
	p.Back()
	p.SeesAll("#search, "+listedRuns, "", "mugs", "mugs-2", "mugs-3", "pots")

	p.Choose("[name=status]", "failed")
	p.SeesAll(listedRuns, "pots")
	p.Sees(".pager", "1 of 4 runs")
	p.Choose("[name=status]", "")
	p.Choose("[name=model]", "claude-sonnet-4-6")
	p.SeesAll(listedRuns, "mugs", "mugs-2", "mugs-3")
	p.Fill("[name=until]", "1/2/25")
	p.Press(browsertest.Enter)
	p.Sees("#results [role=alert]", "year first")
	p.Fill("[name=until]", "2025-03-31")
	p.Fill("[name=since]", "2025-03-01")
	p.Press(browsertest.Enter)
	p.SeesAll("tr:not(.context) .id", "mugs-2")
	p.Reload()
	p.SeesAll("#filters [name], tr:not(.context) .id", "", "", "claude-sonnet-4-6", "2025-03-01", "2025-03-31", "mugs-2")

	p.Click(".brand")
	p.At("/")
	p.Press("jjk" + browsertest.Down)
	p.Sees("tr:focus-within", "mugs-2")
	p.Click("[data-run=pots] input")
	p.Sees("#compare:disabled")
	p.Fill("#search", "four")
	p.SeesAll(listedRuns, "mugs")
	p.Click("[data-run=mugs] input")
	p.Click("#compare")
	p.At("/runs/pots?with=mugs")
	p.SeesAll(".head :is(.role, a)", "A", "mugs", "B", "pots")
	p.Sees("#divergence", "The runs part at event 1")
	p.Click(".actions a", "Swap sides")
	p.SeesAll(".head a", "pots", "mugs")
}

func TestBrowserShowsAnEmptyStoreFilling(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	p := w.browse(w.serve())
	p.Sees("main", "No runs yet", "retake record -- python agent.py", "retake demo")
	p.SeesNo("#filters")
	p.Audit()

	var chats []object
	for i := range 60 {
		chats = append(chats, object{"messages": []object{{"role": "user", "content": fmt.Sprint("Order ", i)}, {"role": "assistant", "content": "Done."}}})
	}
	w.write("chats.json", asJSON(chats))
	w.ok("import", "chats.json")
	p.Sees("#filters")
	p.Reload() // the page may have caught the import half way
	p.Click(".pager a", "Older")
	p.Sees(".pager", "60 runs", "Newest")
	p.Until(`document.querySelectorAll(%s).length === 10`, listedRuns)
}
