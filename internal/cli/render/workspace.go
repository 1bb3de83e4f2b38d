package render

import (
	"fmt"
	"strings"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/workspace/citation"
)

// Work writes what a run read and changed in its workspace, and how its citations hold.
func (p *Printer) Work(w *run.Workspace) {
	defer p.flush()
	p.printWork(w)
}

func (p *Printer) printWork(w *run.Workspace) {
	const most = 20
	listed := func(what string, lines []text) {
		if len(lines) > most {
			lines = append(lines[:most], dim(fmt.Sprintf("and %d more", len(lines)-most)))
		} else if len(lines) == 0 {
			lines = []text{dim("nothing")}
		}
		p.printHanging(label(what), lines)
	}
	var read, changed, faults []text
	for _, path := range w.Read {
		read = append(read, name(normal, path))
	}
	for _, c := range w.Changed {
		changed = append(changed, join(name(normal, c.Path), name(faint, " ("+c.Status+")")))
	}
	listed("read", read)
	listed("changed", changed)

	var held, unconfirmed, broken int
	for _, c := range w.Citations {
		tone, where := yellow, ""
		switch status := citation.Status(c.Status); {
		case status.Broken():
			broken, tone = broken+1, red
		case status == citation.OK:
			held++
			continue
		default:
			unconfirmed++
		}
		if c.File != "" {
			where = fmt.Sprintf(" in %s:%d", c.File, c.Line)
		}
		faults = append(faults, gist(tone, c.Target+where+": "+c.Status+": "+c.Reason))
	}
	if len(w.Citations) == 0 && w.Brief != (run.Hash{}) {
		p.printFact("citations", dim("none"))
	} else if len(w.Citations) > 0 {
		tally := []string{fmt.Sprintf("%d of %d hold", held, len(w.Citations))}
		for what, n := range []int{unconfirmed, broken} {
			if n > 0 {
				tally = append(tally, fmt.Sprintf("%d %s", n, []string{"unconfirmed", "broken"}[what]))
			}
		}
		listed("citations", append([]text{plain(strings.Join(tally, ", "))}, faults...))
	}
}
