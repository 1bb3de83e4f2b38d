package page

import (
	"net/http"
	"net/url"
	"strconv"

	"github.com/retake/retake/internal/run"
)

// A side is one of two compared runs. A run that is shown alone has the zero side.
type side string

const (
	sideBase side = "base"
	sideFork side = "fork"
)

// The inspector's tabs. The zero tab shows the event itself.
const (
	tabDiff  = "diff"
	tabFiles = "files"
	tabRaw   = "raw"
	tabFork  = "fork"
)

// A place is all the state of a run's page, as its address holds it.
type place struct {
	run string
	// with is the run on the base side, if that is not run's own base.
	with string
	// alone shows a fork without its base.
	alone bool

	event string
	side  side
	tab   string
	// path is a file or folder in the event's snapshot.
	path string
	// lines are those of the file to mark, as "3" or "3-5".
	lines string
}

func placeOf(r *http.Request) place {
	q := r.URL.Query()
	return place{
		run: r.PathValue("id"), with: q.Get("with"), alone: q.Get("view") == "alone",
		event: q.Get("event"), side: side(q.Get("side")), tab: q.Get("tab"), path: q.Get("path"), lines: q.Get("lines"),
	}
}

// query spells the place, and more pairs of name and value, in an order that reads well.
func (p place) query(more ...string) string {
	view := ""
	if p.alone {
		view = "alone"
	}
	return query(append([]string{"with", p.with, "view", view, "event", p.event, "side", string(p.side), "tab", p.tab, "path", p.path, "lines", p.lines}, more...)...)
}

// query spells those pairs of name and value that have a value.
func query(pairs ...string) string {
	text, separator := "", "?"
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			text, separator = text+separator+pairs[i]+"="+url.QueryEscape(pairs[i+1]), "&"
		}
	}
	return text
}

func (p place) address() string { return runAddress(p.run) + p.query() }

func (p place) part(name string, more ...string) string {
	return "/parts" + runAddress(p.run) + "/" + name + p.query(more...)
}

// top returns the place with nothing selected.
func (p place) top() place { return place{run: p.run, with: p.with, alone: p.alone} }

// at returns the place of an event.
func (p place) at(s side, e run.Event) place {
	p = p.top()
	p.side, p.event = s, e.ID
	if _, err := strconv.Atoi(e.ID); err == nil { // an imported id that would be taken for a number
		p.event = strconv.Itoa(e.Number)
	}
	return p
}

func (p place) on(tab, path string) place {
	p.tab, p.path, p.lines = tab, path, ""
	return p
}

func runAddress(id string) string { return "/runs/" + url.PathEscape(id) }

func apiAddress(id string) string { return "/api" + runAddress(id) }

func eventAddress(id string, number int) string {
	return apiAddress(id) + "/events/" + strconv.Itoa(number)
}

// whole reads a parameter that counts, which is 0 if it is missing or no count.
func whole(q url.Values, name string) int {
	n, _ := strconv.Atoi(q.Get(name))
	return max(n, 0)
}
