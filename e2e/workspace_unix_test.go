//go:build unix

package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

func TestWorkspaceLogsACallThatIsCutShort(t *testing.T) {
	needSandbox(t)
	const command = "echo >> artifacts/a.md; sleep 25"
	w, _ := office(t, inTurn(call("bash", object{"command": command})))
	running := w.start("run", "--workspace", "acme", "Wait.")
	// The command's file, in the copy where it works, shows that it is under way.
	for begun, poll, end := false, time.Tick(10*time.Millisecond), time.Now().Add(time.Minute); !begun && time.Now().Before(end); <-poll {
		_ = filepath.WalkDir(w.store, func(path string, _ fs.DirEntry, _ error) error { // files come and go
			begun = begun || filepath.Base(path) == "a.md"
			return nil
		})
	}
	w.must(running.cmd.Process.Signal(os.Interrupt))
	running.wait().says("interrupted")
	same(t, "the logged call", `[0,"interrupted","`+command+`"]`, gjson.Get(w.read("acme/logs/tool-calls.jsonl"), "[event,error,arguments.command]").Raw)
	same(t, "files kept", 0, len(w.files("acme/artifacts")))
}
