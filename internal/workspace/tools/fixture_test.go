package tools_test

import (
	"context"
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/testenv"
	"github.com/retake/retake/internal/workspace/shell"
	"github.com/retake/retake/internal/workspace/tools"
)

// Property tests draw the same cases each time, unless -rapid.seed says otherwise.
func init() { _ = flag.Set("rapid.seed", "1") }

type (
	args  = map[string]any
	files = map[string]string
)

// The household of these tests is fictional.
const meeting = "# Review\nWe commit $1,500 a month to the 529.\n\nOur risk tolerance is conservative.\n"

func remembered(claim, more string) string {
	return "---\nclaim: " + claim + "\ncitations:\n  - sources/meeting.md:2\n" + more + "---\n"
}

// tester is what testing.T and rapid.T share.
type tester interface {
	Helper()
	Fatalf(string, ...any)
	Errorf(string, ...any)
	Cleanup(func())
	Context() context.Context
}

// A desk is a workspace with its tools.
type desk struct {
	*tools.Box
	t     tester
	dir   string
	calls []run.ToolCall
}

func newDesk(t *testing.T, content files) *desk {
	return openDesk(t, tools.Config{Dir: t.TempDir()}, content)
}

func newShellDesk(t *testing.T, content files) *desk {
	if err := shell.Available(t.Context()); err != nil {
		testenv.Missing(t, err.Error())
	}
	return openDesk(t, tools.Config{Dir: t.TempDir(), Shell: shell.Sandboxed}, content)
}

func openDesk(t tester, c tools.Config, content files) *desk {
	c.Run, c.Now = "run-1", time.Date(2025, 6, 1, 0, 0, 0, 0, time.UTC)
	d := &desk{t: t, dir: c.Dir}
	d.put(files{"sources/meeting.md": meeting})
	d.put(content)
	var err error
	d.Box, err = tools.Open(c)
	d.must(err)
	t.Cleanup(func() { d.must(d.Close()) })
	return d
}

func (d *desk) must(err error) {
	d.t.Helper()
	if err != nil {
		d.t.Fatalf("%v", err)
	}
}

func (d *desk) put(content files) {
	for name, text := range content {
		d.must(os.MkdirAll(filepath.Dir(d.path(name)), 0o755))
		d.must(os.WriteFile(d.path(name), []byte(text), 0o644))
	}
}

func (d *desk) path(name string) string { return filepath.Join(d.dir, name) }

func (d *desk) file(name string) string {
	d.t.Helper()
	data, err := os.ReadFile(d.path(name))
	d.must(err)
	return string(data)
}

// call runs a tool as a run would, and returns its text, after "error: " if it failed.
func (d *desk) call(name string, a any) string {
	d.t.Helper()
	call := run.ToolCall{Name: name}
	var err error
	call.Arguments, err = json.Marshal(a)
	d.must(err)
	d.must(d.Call(d.t.Context(), &call))
	d.Observe(call)
	d.calls = append(d.calls, call)
	text := call.Result.Text()
	if strings.Contains(text, d.dir) && !strings.Contains(string(call.Arguments), d.dir) {
		d.t.Errorf("%s shows the real path: %s", name, text)
	}
	if call.Result.Error != "" {
		return "error: " + text
	}
	return text
}

func (d *desk) read(path string) string    { return d.call("readFile", args{"path": path}) }
func (d *desk) bash(command string) string { return d.call("bash", args{"command": command}) }
func (d *desk) write(path, content string) string {
	return d.call("writeFile", args{"path": path, "content": content})
}

// statuses returns the verdicts on an answer and the files written.
func (d *desk) statuses(answer string) string {
	var all []string
	for _, r := range d.Check(answer) {
		all = append(all, strings.TrimPrefix(r.File+"="+string(r.Status), "="))
	}
	return strings.Join(all, " ")
}

func wantEqual(t tester, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got:\n%.2000s\nwant:\n%.2000s", got, want)
	}
}

func wantIn(t tester, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("no %q in:\n%.2000s", part, got)
		}
	}
}
