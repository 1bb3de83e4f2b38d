package tools

import (
	"slices"
	"strings"
	"sync"

	"github.com/retake/retake/internal/workspace"
	"github.com/retake/retake/internal/workspace/memory"
)

// maxNotices bounds the stale memories that a run is told of at its start.
const maxNotices = 20

// memories returns the visible ones. Memory that cannot be listed is hidden as a whole.
func (b *Box) memories(v *view) []memory.Memory {
	all, _ := memory.List(v, b.config.Now)
	return all
}

// label says why a memory must not simply be trusted, or is "".
func label(m memory.Memory) string {
	var parts []string
	switch m.Stage {
	case memory.Candidate:
		parts = append(parts, "unreviewed candidate: no person has approved this memory")
	case memory.Rejected:
		parts = append(parts, "rejected memory: a person turned it down, so do not rely on it")
	}
	if len(m.Stale) > 0 {
		parts = append(parts, "stale memory: "+strings.Join(m.Stale, ", and "))
	}
	if m.Problem != "" {
		parts = append(parts, "faulty memory: "+m.Problem)
	}
	return strings.Join(parts, "; ")
}

// labeller returns a function that gives the label of a file. Memory is read only if one is asked for.
func (b *Box) labeller(v *view) func(name string) string {
	labels := sync.OnceValue(func() map[string]string {
		labels := map[string]string{}
		for _, m := range b.memories(v) {
			labels[m.Path] = label(m)
		}
		return labels
	})
	return func(name string) string {
		if !workspace.Within(name, workspace.Memory) {
			return ""
		}
		return labels()[name]
	}
}

// labelOutput returns the labels of the memories that a command's output names or quotes.
func (b *Box) labelOutput(command, output string) string {
	if output == "" || !strings.Contains(command+output, workspace.Memory) && !strings.Contains(output, "claim:") {
		return ""
	}
	var labels []string
	for _, m := range b.memories(b.view()) {
		quoted := func(line string) bool { return len(line) >= 20 && strings.Contains(output, line) }
		text := label(m)
		if text != "" && (strings.Contains(command, m.Path) || strings.Contains(output, m.ID+".md") ||
			m.Claim != "" && strings.Contains(output, m.Claim) || slices.ContainsFunc(workspace.Lines(m.Body), quoted)) {
			labels = append(labels, display(m.Path)+": "+text)
		}
	}
	return notes(labels, "memories that are stale or not approved; readFile tells which")
}

// Notices returns, for a run's opening turn, a line on each visible memory that is stale.
func (b *Box) Notices() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	var notices []string
	for _, m := range b.memories(b.view()) {
		if len(m.Stale) == 0 || m.Stage == memory.Rejected {
			continue
		}
		if len(notices) == maxNotices {
			return append(notices, "More memories are stale: listFiles on memory/ tells which.")
		}
		notices = append(notices, clip(display(m.Path)+" is stale: "+strings.Join(m.Stale, ", and ")+".", maxNote))
	}
	return notices
}
