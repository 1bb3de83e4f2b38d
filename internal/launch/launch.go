// Package launch points a wrapped command at the proxy.
//
// Most agents read ANTHROPIC_BASE_URL or OPENAI_BASE_URL, and need nothing from
// here. Claude Code lets its settings files override that variable, and Codex
// ignores it. For those two, this package finds the address that the agent
// would have used, and adds the arguments that outrank its settings. It reads
// the user's files and never writes them. A file that is missing or malformed
// names no address; the agent itself reports it.
package launch

import (
	"bytes"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/retake/retake/internal/run"
)

// The values of [Agent.Name].
const (
	ClaudeCode = "Claude Code"
	Codex      = "Codex"
)

// An Agent is what is known of a command. The zero Agent is any other command.
type Agent struct {
	// Name is [ClaudeCode], [Codex] or empty.
	Name string
	// Upstreams holds the base URLs that the agent would really use, where they
	// outrank or replace the usual variable. Each has the form of that variable:
	// without /v1 for Anthropic, and with it for OpenAI.
	Upstreams map[run.Provider]Upstream
	// Caveat, if set, says why the agent's calls will go past the proxy even
	// after [Agent.Point], and what the user can do.
	Caveat string

	// settings is the content of the file that Claude Code's --settings names,
	// if Point must pass it inline.
	settings []byte
	// provider is the id of the provider that Codex's user defined and chose.
	provider string
}

// An Upstream is a provider's base URL.
type Upstream struct {
	URL string
	// Source is the file, flag or variable that names it, for the user to read.
	Source string
}

// Recognise says which agent the command args is, when run in dir with the
// variables env. It sees through paths, Windows extensions, node, and package
// runners such as npx, but not into scripts or shell commands.
func Recognise(args []string, dir string, env []string) Agent {
	name, start := locate(args)
	p := process{args: args[start:], dir: dir, env: env}
	switch name {
	case ClaudeCode:
		return recogniseClaude(p)
	case Codex:
		return recogniseCodex(p)
	}
	return Agent{}
}

// Point returns the command args, which a was recognised from, changed to call
// the given base URLs. It keeps the user's own settings, and does not modify args.
func (a Agent) Point(args []string, anthropicURL, openaiURL string) []string {
	_, start := locate(args)
	switch a.Name {
	case ClaudeCode:
		return slices.Concat(args[:start], a.pointClaude(args[start:], anthropicURL))
	case Codex:
		return slices.Concat(args[:start], a.pointCodex(args[start:], openaiURL))
	}
	return args
}

// A process is an agent's own arguments, and its surroundings.
type process struct {
	args []string
	dir  string
	env  []string
}

// getenv returns a variable's last value, as os/exec would pass it.
func (p process) getenv(name string) string {
	for _, entry := range slices.Backward(p.env) {
		key, value, _ := strings.Cut(entry, "=")
		if key == name || runtime.GOOS == "windows" && strings.EqualFold(key, name) {
			return value
		}
	}
	return ""
}

// folder returns the folder that a variable names, or else one below the home
// folder. It is empty if there is neither.
func (p process) folder(variable, belowHome string) string {
	if dir := p.getenv(variable); dir != "" {
		return p.resolve(dir)
	}
	home := p.getenv("HOME")
	if runtime.GOOS == "windows" {
		home = p.getenv("USERPROFILE")
	}
	if home == "" {
		return ""
	}
	return filepath.Join(home, belowHome)
}

func (p process) resolve(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(p.dir, path)
}

// readSettings returns a file's text without its byte order mark, or nil. It
// leaves a pipe, such as a shell's <(…), for the agent to read.
func readSettings(path string) []byte {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil
	}
	return bytes.TrimPrefix(data, []byte("\uFEFF"))
}
