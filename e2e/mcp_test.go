//go:build unix

package e2e

import (
	"bytes"
	"context"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"
)

// connect starts retake mcp under the SDK's client, in a new copy of the example.
func (w *world) connect(args ...string) (*mcp.ClientSession, *exec.Cmd) {
	w.ok("workspace", "init", "carter", "--example", "carter-household")
	cmd := w.command(append([]string{"mcp", "--workspace", "carter", "--name", "visit"}, args...)...)
	cmd.Stderr = new(bytes.Buffer)
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(w.t.Context(), &mcp.CommandTransport{Command: cmd}, nil)
	w.must(err)
	return session, cmd
}

func (w *world) statusOfVisit() string {
	return gjson.Get(w.ok("ls", "--json", "--workspace", "carter").stdout, `#(id=="visit").status`).String()
}

func TestAnMCPClientUsesAWorkspace(t *testing.T) {
	needSandbox(t)
	w := newWorld(t)
	session, cmd := w.connect()
	if got := session.InitializeResult().Instructions; !strings.Contains(got, "answering-with-citations") {
		t.Errorf("instructions: %q", got)
	}
	var readers, writers []string
	for tool, err := range session.Tools(t.Context(), nil) {
		w.must(err)
		if tool.Annotations != nil && tool.Annotations.ReadOnlyHint {
			readers = append(readers, tool.Name)
		} else {
			writers = append(writers, tool.Name)
		}
	}
	if !slices.Equal(readers, []string{"listFiles", "readFile", "search", "skill"}) || !slices.Equal(writers, []string{"bash", "writeFile"}) {
		t.Errorf("got %q to read and %q to write", readers, writers)
	}

	calls := []struct {
		tool      string
		arguments any
		want      string
		fails     bool
	}{
		{"listFiles", nil, "client/profile.json", false},
		{"readFile", object{"path": "client/profile.json"}, "1: {", false},
		{"search", object{"query": "risk tolerance"}, "sources/", false},
		{"skill", object{"name": "answering-with-citations"}, "[source:", false},
		{"writeFile", object{"path": "artifacts/note.md", "content": "one\n"}, "Wrote artifacts/note.md", false},
		{"bash", object{"command": "echo two >>artifacts/note.md; pwd"}, "/workspace", false},
		{"bash", object{"command": "echo x >client/profile.json"}, "Read-only", false},
		{"readFile", object{"path": "../outside"}, "../outside", true},
		{"writeFile", object{"path": "sources/new.md", "content": "x"}, "sources/new.md", true},
		{"bash", object{}, "command", true},
	}
	for _, c := range calls {
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: c.tool, Arguments: c.arguments})
		w.must(err)
		if text := result.Content[0].(*mcp.TextContent).Text; result.IsError != c.fails || !strings.Contains(text, c.want) {
			t.Errorf("%s %v: got %q, error %t", c.tool, c.arguments, text, result.IsError)
		}
	}
	if _, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "nothing"}); err == nil {
		t.Error("an unknown tool was called")
	}
	if err := session.Close(); err != nil {
		t.Fatal(err, cmd.Stderr)
	}

	if got := w.read("carter/artifacts/note.md"); got != "one\ntwo\n" {
		t.Errorf("the note is %q", got)
	}
	if got := w.statusOfVisit(); got != "ok" {
		t.Errorf("the run is %q", got)
	}
	w.ok("show", "visit").says("listFiles", "bash", "artifacts/note.md")
	logged := gjson.Get(w.read("carter/logs/tool-calls.jsonl"), `..#(run=="visit")#`).Array()
	if len(logged) != len(calls) {
		t.Fatalf("the log has %v", logged)
	}
	for i, c := range calls {
		if logged[i].Get("tool").String() != c.tool || logged[i].Get("event").Int() != int64(i+1) {
			t.Errorf("call %d is logged as %s", i+1, logged[i])
		}
	}
}

func TestAnMCPClientCancelsACallAndStopsTheServer(t *testing.T) {
	needSandbox(t)
	w := newWorld(t)
	session, cmd := w.connect()
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if _, err := session.CallTool(ctx, &mcp.CallToolParams{Name: "bash", Arguments: object{"command": "sleep 25"}}); err == nil {
		t.Error("the call was not cancelled")
	}
	_, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "listFiles"})
	w.must(err)

	w.must(cmd.Process.Signal(syscall.SIGTERM))
	_ = session.Wait()
	if code := cmd.ProcessState.ExitCode(); code != 0 || w.statusOfVisit() != "ok" {
		t.Errorf("exit %d, and the run is %q: %s", code, w.statusOfVisit(), cmd.Stderr)
	}
}

func TestMCPKeepsStdoutForTheProtocol(t *testing.T) {
	w := newWorld(t)
	w.ok("workspace", "init", "carter", "--example", "carter-household")
	garbled := w.command("mcp", "--workspace", "carter")
	garbled.Stdin = strings.NewReader("not JSON\n")
	for _, r := range []result{
		w.run("mcp", "--workspace", "carter").exits(0),
		w.run("mcp", "--workspace", "nowhere").exits(2).says("nowhere"),
		w.run("mcp", "--workspace", "carter", "--json").exits(2).says("--json"),
		w.finish(garbled).exits(2).says("MCP client"),
	} {
		if r.stdout != "" {
			t.Error(r)
		}
	}
}
