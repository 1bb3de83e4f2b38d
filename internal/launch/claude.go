package launch

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/sjson"

	"github.com/retake/retake/internal/run"
)

const claudeVariable = "ANTHROPIC_BASE_URL"

// recogniseClaude follows the "env" objects of Claude Code's settings, each of
// which outranks the real environment.
func recogniseClaude(p process) Agent {
	a := Agent{Name: ClaudeCode}
	set := map[string]string{}
	apply := func(source string, data []byte) {
		var settings struct{ Env map[string]any }
		if json.Unmarshal(data, &settings) != nil {
			return
		}
		for name, value := range settings.Env {
			set[name] = fmt.Sprint(value)
		}
		if url, ok := settings.Env[claudeVariable].(string); ok {
			a.Upstreams = map[run.Provider]Upstream{run.Anthropic: {url, source}}
			if url == "" {
				a.Upstreams[run.Anthropic] = Upstream{"https://api.anthropic.com", source}
			}
		}
	}
	for _, path := range claudeFiles(p) {
		apply(path, readSettings(path))
	}
	if own, ok := lastOption(p.args, "--settings", ""); ok && isInline(own.value) {
		apply("--settings", []byte(own.value))
	} else if ok {
		path := p.resolve(own.value)
		data := readSettings(path)
		apply(path, data)
		// A file may hold keys, so it goes on the command line only if it must.
		if a.Upstreams != nil {
			a.settings = data
			if data == nil {
				a.Caveat = a.Upstreams[run.Anthropic].Source + " sends Claude Code's calls past Retake " +
					"unless --settings is JSON or a regular file"
			}
		}
	}

	for _, name := range []string{"CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY"} {
		value, ok := set[name]
		if !ok {
			value = p.getenv(name)
		}
		if slices.Contains([]string{"1", "true", "yes", "on"}, strings.ToLower(value)) {
			a.Caveat = name + " sends Claude Code's calls past Retake; unset it to record them"
		}
	}
	return a
}

// claudeFiles lists the settings files in force, the weakest first.
func claudeFiles(p process) []string {
	sources := "user,project,local"
	if o, ok := lastOption(p.args, "--setting-sources", ""); ok {
		sources = o.value
	}
	if slices.Contains(flags(p.args), "--restricted") {
		sources = ""
	}

	var files []string
	if dir := p.folder("CLAUDE_CONFIG_DIR", ""); dir != "" {
		files = append(files, filepath.Join(dir, ".claude.json"))
	}
	if dir := p.folder("CLAUDE_CONFIG_DIR", ".claude"); dir != "" && strings.Contains(sources, "user") {
		files = append(files, filepath.Join(dir, "settings.json"))
	}
	if strings.Contains(sources, "project") {
		files = append(files, filepath.Join(p.dir, ".claude", "settings.json"))
	}
	if strings.Contains(sources, "local") {
		for _, dir := range []string{p.dir, repositoryRoot(p.dir)} {
			files = append(files, filepath.Join(dir, ".claude", "settings.local.json"))
		}
	}
	return files
}

// repositoryRoot returns the top of the git work tree that holds dir, or dir.
func repositoryRoot(dir string) string {
	for root := dir; ; root = filepath.Dir(root) {
		if _, err := os.Lstat(filepath.Join(root, ".git")); err == nil {
			return root
		}
		if root == filepath.Dir(root) {
			return dir
		}
	}
}

// pointClaude passes the URL in --settings, which outranks every file of the
// user's. Only the last --settings counts, so it merges with theirs. Settings
// that it cannot read stay as they are, for Claude Code to report.
func (a Agent) pointClaude(args []string, url string) []string {
	own, ok := lastOption(args, "--settings", "")
	settings := a.settings
	switch {
	case !ok:
		settings = []byte("{}")
	case isInline(own.value):
		settings = []byte(own.value)
	}
	if !json.Valid(settings) {
		return args
	}
	merged, err := sjson.SetBytes(settings, "env."+claudeVariable, url)
	if err != nil {
		return args
	}
	return slices.Concat(args[:own.start], []string{"--settings", string(merged)}, args[own.end:])
}

func isInline(settings string) bool { return strings.HasPrefix(strings.TrimSpace(settings), "{") }
