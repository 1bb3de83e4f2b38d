package e2e

import (
	"errors"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/tidwall/gjson"
)

// TestSessions runs the terminal sessions in testdata/script, each at a desk of
// its own. Besides testscript's commands, they have:
//
//	exits N PROGRAM ARG…   run a program, which must exit with status N
//	json PATH VALUE …      stdout is one JSON value, with each VALUE at its gjson PATH
//	turns N                the provider was called N times since this was last asked
func TestSessions(t *testing.T) {
	t.Parallel()
	for pattern, newDesk := range map[string]func(*testing.T) *desk{"*.txtar": newDesk, "sandbox/*.txtar": sandboxDesk} {
		files, err := filepath.Glob("testdata/script/" + pattern)
		if err != nil || len(files) == 0 {
			t.Fatalf("no session matches %s: %v", pattern, err)
		}
		for _, file := range files {
			t.Run(filepath.Base(file), func(t *testing.T) { runSession(newDesk(t), file) })
		}
	}
}

func runSession(d *desk, file string) {
	testscript.Run(d.t, testscript.Params{
		Files: []string{file},
		Setup: func(e *testscript.Env) error {
			e.Vars = append(append(e.Vars, d.env...), "PROVIDER="+d.provider.URL, "OUT="+d.dir)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exitsCommand,
			"json":  jsonCommand,
			"turns": func(ts *testscript.TestScript, neg bool, args []string) {
				if got := strconv.Itoa(len(d.newTurns())); neg || got != args[0] {
					ts.Fatalf("the provider was called %s times", got)
				}
			},
		},
	})
}

func exitsCommand(ts *testscript.TestScript, neg bool, args []string) {
	code, err := 0, ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if neg || strconv.Itoa(code) != args[0] {
		ts.Fatalf("the exit status is %d", code)
	}
}

func jsonCommand(ts *testscript.TestScript, neg bool, args []string) {
	stdout := ts.ReadFile("stdout")
	if neg || !gjson.Valid(stdout) {
		ts.Fatalf("stdout is not one JSON value")
	}
	for ; len(args) > 0; args = args[2:] {
		got := gjson.Get(stdout, args[0])
		text := strings.TrimSpace(textOf(got))
		if !got.Exists() || text != args[1] {
			ts.Fatalf("%s is %q, want %q", args[0], text, args[1])
		}
	}
}
