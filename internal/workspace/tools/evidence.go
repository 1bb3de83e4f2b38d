package tools

import (
	"encoding/json"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/workspace"
)

// evidence is what a run's calls showed and wrote. It is read from their text
// alone, since a replayed or inherited call has left nothing else.
type evidence struct {
	lines    map[string]map[int][]string // by path and number, each text that was shown
	commands []command
	written  map[string]int // by path, the first line that the run wrote
	unnamed  bool           // a command wrote files that its result does not name
}

type command struct{ text, output string }

func newEvidence() evidence {
	return evidence{lines: map[string]map[int][]string{}, written: map[string]int{}}
}

// Observe takes note of a finished call of the run: a live one, a replayed one,
// or one of the conversation that the run continues.
func (b *Box) Observe(call run.ToolCall) {
	if call.Result.Error != "" {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	text := call.Result.Text()
	switch call.Name {
	case toolRead:
		b.seen.read(text)
	case toolSearch:
		b.seen.searched(text)
	case toolWrite:
		b.seen.wrote(text)
	case toolBash:
		var a struct{ Command json.RawMessage }
		if json.Unmarshal(call.Arguments, &a) == nil {
			given, _ := scalar(a.Command)
			b.seen.commands = append(b.seen.commands, command{given, text})
			b.seen.wrote(text)
		}
	}
}

func (e *evidence) read(result string) {
	header, body, _ := strings.Cut(result, "\n")
	end := strings.LastIndex(header, " (lines ")
	if end < 0 {
		return
	}
	for line := range strings.SplitSeq(body, "\n") {
		if n, text, ok := cutNumber(line); ok {
			e.show(header[:end], n, text)
		}
	}
}

func (e *evidence) searched(result string) {
	for line := range strings.SplitSeq(result, "\n") {
		if strings.HasPrefix(line, notePrefix) {
			continue
		}
		for at := range len(line) {
			if line[at] != ':' {
				continue
			}
			if n, text, ok := cutNumber(line[at+1:]); ok {
				e.show(line[:at], n, text)
				break
			}
		}
	}
}

// cutNumber reads "N: TEXT".
func cutNumber(line string) (n int, text string, ok bool) {
	rest := strings.TrimLeft(line, "0123456789")
	n, err := strconv.Atoi(line[:len(line)-len(rest)])
	text, ok = strings.CutPrefix(rest, ": ")
	return n, text, ok && err == nil
}

func (e *evidence) show(path string, n int, text string) {
	if e.lines[path] == nil {
		e.lines[path] = map[int][]string{}
	}
	if !slices.Contains(e.lines[path][n], text) {
		e.lines[path][n] = append(e.lines[path][n], text)
	}
}

// wrote reads what writeFile or bash says that it wrote. A command can print the
// same words, and gains nothing but a stricter check.
func (e *evidence) wrote(result string) {
	for line := range strings.SplitSeq(result, "\n") {
		e.unnamed = e.unnamed || strings.HasPrefix(line, notePrefix+unnamedPrefix)
		path, first := "", 1
		if rest, ok := strings.CutPrefix(line, wrotePrefix); ok {
			path = rest[:max(0, strings.LastIndex(rest, " ("))]
		} else if rest, ok := strings.CutPrefix(line, notePrefix+changedPrefix); ok {
			path = strings.TrimSuffix(rest, "]")
		}
		if rest, ok := strings.CutPrefix(line, notePrefix+appendedPrefix); ok {
			path = workspace.AgentLog
			first, _ = strconv.Atoi(strings.TrimSuffix(rest, "]"))
		} else if workspace.AccessOf(path) != workspace.Write {
			continue
		}
		if earlier, ok := e.written[path]; !ok || first < earlier {
			e.written[path] = first
		}
	}
}

// owns reports whether the run wrote a file, or may have.
func (e *evidence) owns(path string) bool {
	_, written := e.written[path]
	return written || e.unnamed && workspace.AccessOf(path) == workspace.Write
}

// shown reports whether the agent saw a line with this text.
func (e *evidence) shown(path string, n int, text string) bool {
	for _, seen := range e.lines[path][n] {
		piece := strings.TrimPrefix(strings.TrimSuffix(seen, ellipsis), ellipsis)
		if seen == text || piece != seen && piece != "" && len(text) > maxExcerpt && strings.Contains(text, piece) {
			return true
		}
	}
	return slices.ContainsFunc(e.commands, func(c command) bool { return c.printed(text) })
}

// printed reports whether a command's output has a line that the command did not itself spell out.
func (c command) printed(line string) bool {
	line = strings.TrimSpace(line)
	return line != "" && strings.Contains(c.output, line) && !strings.Contains(c.text, line)
}

// Read returns the files of which lines were shown, sorted. Of those that bash
// printed it knows the ones that the command or its output names.
func (b *Box) Read() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	read := slices.Collect(maps.Keys(b.seen.lines))
	if len(b.seen.commands) > 0 {
		v := b.view()
		for _, c := range b.seen.commands {
			for _, name := range c.named(v) {
				if text, err := workspace.ReadText(v, name); err == nil && slices.ContainsFunc(workspace.Lines(text), c.printed) {
					read = append(read, name)
				}
			}
		}
	}
	slices.Sort(read)
	return slices.Compact(read)
}

// named returns the files that a command names, also by a pattern, or that start lines of its output as grep's do.
func (c command) named(v *view) (files []string) {
	words := strings.FieldsFunc(c.text, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`"'<>|;&()`, r) })
	for line := range strings.SplitSeq(c.output, "\n") {
		if before, _, ok := strings.Cut(line, ":"); ok && !strings.ContainsAny(before, "*?[") {
			words = append(words, before)
		}
	}
	slices.Sort(words)
	for _, word := range slices.Compact(words) {
		if pattern, err := cleanPath(word); err == nil {
			matches, _ := fs.Glob(v, pattern) // a word that is no pattern names nothing
			files = append(files, matches...)
		}
	}
	return files
}
