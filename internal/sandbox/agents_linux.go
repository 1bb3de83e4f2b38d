package sandbox

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
)

// runs reports whether a command line names a program, directly or after a
// launcher such as npx, env or sh -c.
func runs(args []string, program string) bool {
	if len(args) > 2 && args[1] == "-c" {
		args = append(strings.Fields(args[2]), args...)
	}
	return slices.ContainsFunc(args, func(arg string) bool {
		name, _, _ := strings.Cut(filepath.Base(arg), "@")
		return strings.TrimSuffix(name, ".js") == program
	})
}

// makesSandboxes reports whether the command is known to run its tools under
// a bubblewrap of its own.
func makesSandboxes(args []string) bool { return runs(args, "codex") }

// addAgentState gives a coding agent a copy of its state folder, which it
// cannot do without, in a home that is otherwise read-only.
func (v *view) addAgentState(ctx context.Context, cfg Config) error {
	for _, agent := range []string{"claude", "codex"} {
		state, _ := resolve(filepath.Join(cfg.Home, "."+agent))
		if _, s := v.at(state); s == readOnly && runs(cfg.Args, agent) && isDir(state) {
			if err := v.addCopy(ctx, state); err != nil {
				return err
			}
		}
	}
	return nil
}
