package tools

import (
	"maps"
	"slices"
	"sync"

	"github.com/retake/retake/internal/workspace"
	"github.com/retake/retake/internal/workspace/citation"
	"github.com/retake/retake/internal/workspace/memory"
)

// Check returns a verdict on each citation of the answer, and then of the files
// that the observed calls wrote, by path. Each is held against what is visible
// now and what those calls showed. Of the agent's log only their entries count.
func (b *Box) Check(answer string) []citation.Result {
	b.mu.Lock()
	defer b.mu.Unlock()
	c := b.checker(b.view())
	results := citation.Check(answer, c.view, c.options)
	for _, name := range slices.Sorted(maps.Keys(b.seen.written)) {
		results = append(results, c.file(name, b.seen.written[name])...)
	}
	return results
}

// A checker checks citations against one view.
type checker struct {
	view     *view
	options  citation.Options
	memories func() []memory.Memory
}

// checker judges a cited link by the file that it leads to. Files in fresh count as written by the run.
func (b *Box) checker(v *view, fresh ...string) checker {
	targets := map[string]string{}
	target := func(name string) string {
		if _, known := targets[name]; !known {
			targets[name], _, _ = v.resolve(name) // one that leads nowhere was neither shown nor written
		}
		return targets[name]
	}
	return checker{
		view:     v,
		memories: sync.OnceValue(func() []memory.Memory { return b.memories(v) }),
		options: citation.Options{
			Shown:   func(name string, line int, text string) bool { return b.seen.shown(target(name), line, text) },
			Own:     func(name string) bool { return b.seen.owns(target(name)) || slices.Contains(fresh, target(name)) },
			Resolve: target,
		},
	}
}

// file checks a file's citations from a line on. One that has gone, or is no text, has none.
func (c checker) file(name string, first int) (results []citation.Result) {
	if workspace.Within(name, workspace.Candidates) {
		all := c.memories()
		if at := slices.IndexFunc(all, func(m memory.Memory) bool { return m.Path == name }); at >= 0 {
			results = memory.Check(c.view, all[at], c.options)
		}
	} else if target, _, _ := c.view.resolve(name); target == name { // a link is not the run's text
		text, _ := workspace.ReadText(c.view, name)
		results = slices.DeleteFunc(citation.Check(text, c.view, c.options), func(r citation.Result) bool { return r.Line < first })
	}
	for i := range results {
		results[i].File = name
	}
	return results
}
