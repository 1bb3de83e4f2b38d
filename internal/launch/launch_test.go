package launch_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/retake/retake/internal/launch"
)

// The rules tested here are those of Claude Code 2.1 and Codex 0.177, which the
// agents suite of scripts/test runs.

const (
	claudeFlag = `--settings {"env":{"ANTHROPIC_BASE_URL":"A"}}`
	codexFlag  = "-c openai_base_url=O"
)

type files map[string]string

// recognise runs a command line in the folder repo/sub of a new tree of files.
func recognise(t testing.TB, line string, tree files, env ...string) (launch.Agent, string) {
	t.Helper()
	root := t.TempDir()
	for name, text := range tree {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	home := filepath.Join(root, "home")
	env = append(env, "HOME="+home, "USERPROFILE="+home)
	return launch.Recognise(strings.Fields(line), filepath.Join(root, "repo", "sub"), env), root
}

func claudeSettings(url string) string { return `{"env":{"ANTHROPIC_BASE_URL":"` + url + `"}}` }

func TestPoint(t *testing.T) {
	tests := []struct {
		line, want string // ^ in want stands for line
		files      files
	}{
		{line: "", want: "^"},
		{line: "python agent.py claude", want: "^"},
		{line: "node codex", want: "^"},
		{line: "node my/codex.js", want: "^"},
		{line: "npx other codex", want: "^"},
		{line: "npm install @openai/codex", want: "^"},
		{line: "npx @openai/codex-sdk", want: "^"},
		{line: "claude -p hi", want: "claude " + claudeFlag + " -p hi"},
		{line: "/opt/bin/claude", want: "^ " + claudeFlag},
		{line: `C:\npm\Claude.CMD`, want: "^ " + claudeFlag},
		{line: "npx -y @anthropic-ai/claude-code@2 -p hi", want: "npx -y @anthropic-ai/claude-code@2 " + claudeFlag + " -p hi"},
		{line: "node --no-warnings lib/@anthropic-ai/claude-code/cli.js", want: "^ " + claudeFlag},
		{line: "npx -p @openai/codex codex exec", want: "npx -p @openai/codex codex " + codexFlag + " exec"},
		{line: "npm exec -- @openai/codex", want: "^ " + codexFlag},
		{line: "npm exec @openai/codex -- exec", want: "npm exec @openai/codex -- " + codexFlag + " exec"},
		{line: "pnpm dlx @openai/codex", want: "^ " + codexFlag},
		{line: `node.exe lib\@openai\codex\bin\codex.js`, want: "^ " + codexFlag},

		{line: "claude -- --settings x", want: "claude " + claudeFlag + " -- --settings x"},
		{
			line: `claude --settings {} -p --settings={"model":"m","env":{"X":"1"}} hi`,
			want: `claude --settings {} -p --settings {"model":"m","env":{"X":"1","ANTHROPIC_BASE_URL":"A"}} hi`,
		},
		{line: "claude --settings {broken", want: "^"},
		{line: "claude --settings missing.json", want: "^"},
		{line: "claude --settings s.json", want: "^", files: files{"repo/sub/s.json": `{"env":{"ANTHROPIC_API_KEY":"k"}}`}},
		{
			line:  "claude --settings s.json",
			want:  `claude --settings {"model":"m","env":{"ANTHROPIC_BASE_URL":"A"}}`,
			files: files{"repo/sub/s.json": "\uFEFF" + `{"model":"m"}`, "home/.claude/settings.json": claudeSettings("u")},
		},

		{line: "codex exec hi", want: "codex " + codexFlag + " exec hi"},
		{line: "codex -c a=1 exec --config=b=2 -- -c hi", want: "codex -c a=1 exec --config=b=2 " + codexFlag + " -- -c hi"},
		{line: "codex exec hi -copenai_base_url=u", want: "^ " + codexFlag},
		{line: "codex -c model_provider=mine", want: "^ -c model_providers.mine.base_url=O"},
		{line: "codex -c model_provider=a.b", want: `^ -c model_providers={"a.b"={base_url="O"}}`},
	}
	for _, tt := range tests {
		agent, _ := recognise(t, tt.line, tt.files)
		args := strings.Fields(tt.line)
		got := agent.Point(args, "A", "O")
		if diff := cmp.Diff(strings.Fields(strings.Replace(tt.want, "^", tt.line, 1)), got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", tt.line, diff)
		}
		if !slices.Equal(args, strings.Fields(tt.line)) {
			t.Errorf("%s: Point changed its argument to %q", tt.line, args)
		}
	}
}

func TestUpstreams(t *testing.T) {
	claude := files{
		"repo/.git/HEAD":                       "",
		"home/.claude.json":                    claudeSettings("global"),
		"home/.claude/settings.json":           "\uFEFF" + claudeSettings("user") + "\r\n",
		"repo/.claude/settings.json":           claudeSettings("unread"),
		"repo/sub/.claude/settings.json":       claudeSettings("project"),
		"repo/sub/.claude/settings.local.json": claudeSettings("outranked"),
		"repo/.claude/settings.local.json":     claudeSettings("local"),
		"repo/sub/cfg/settings.json":           claudeSettings("moved"),
	}
	codex := files{
		"home/.codex/config.toml": "\uFEFFopenai_base_url = 'user'\r\n" +
			"[model_providers.mine]\r\nbase_url = 'mine'\r\n[profiles.old]\r\nmodel_provider = 'mine'\r\n",
		"home/.codex/work.config.toml": "openai_base_url = 'work'",
		"repo/sub/.codex/config.toml":  "openai_base_url = 'unread'",
		"repo/sub/cfg/config.toml":     "openai_base_url = 'moved'",
	}
	login := files{"home/.codex/auth.json": `{"auth_mode":"chatgpt","tokens":{}}`}
	const variable = "OPENAI_BASE_URL=variable"

	tests := []struct {
		line  string
		files files
		env   string
		want  string // the URL and its source
	}{
		{"python agent.py", claude, variable, ""},
		{"claude", nil, "ANTHROPIC_BASE_URL=variable", ""},
		{"claude", files{"home/.claude/settings.json": "{broken"}, "", ""},
		{"claude", claude, "ANTHROPIC_BASE_URL=variable", "local /repo/.claude/settings.local.json"},
		{"claude --setting-sources user,project", claude, "", "project /repo/sub/.claude/settings.json"},
		{"claude --setting-sources=user", claude, "", "user /home/.claude/settings.json"},
		{"claude --setting-sources=user", claude, "CLAUDE_CONFIG_DIR=cfg", "moved /repo/sub/cfg/settings.json"},
		{"claude --setting-sources=", claude, "", "global /home/.claude.json"},
		{"claude --settings cfg/settings.json", claude, "", "moved /repo/sub/cfg/settings.json"},
		{"claude --settings " + claudeSettings("flag"), claude, "", "flag --settings"},

		{"codex", nil, "", ""},
		{"codex", nil, variable, "variable OPENAI_BASE_URL"},
		{"codex", files{"home/.codex/config.toml": "[broken"}, "", ""},
		{"codex", codex, variable, "user /home/.codex/config.toml"},
		{"codex", codex, "CODEX_HOME=cfg", "moved /repo/sub/cfg/config.toml"},
		{"codex exec --ignore-user-config", codex, "", ""},
		{"codex exec -p work", codex, "", "work /home/.codex/work.config.toml"},
		{"codex --profile=old", codex, "", "mine /home/.codex/config.toml"},
		{`codex -p work -c openai_base_url=a exec -c openai_base_url="b"`, codex, "", "b -c openai_base_url"},
		{"codex -c model_provider=mine", codex, "", "mine /home/.codex/config.toml"},
		{`codex -c model_provider=mine -c model_providers.mine={base_url="c"}`, codex, "", "c -c model_providers.mine"},
		{"codex exec", login, variable, "https://chatgpt.com/backend-api/codex Codex's ChatGPT login"},
		{"codex exec", login, "CODEX_API_KEY=dummy", ""},
		{"codex -c model_provider=mine", login, "", ""},
		{"codex", files{"home/.codex/auth.json": `{"OPENAI_API_KEY":"dummy"}`}, "", ""},
	}
	for _, tt := range tests {
		agent, root := recognise(t, tt.line, tt.files, tt.env)
		got := ""
		for _, u := range agent.Upstreams {
			got += u.URL + " " + filepath.ToSlash(strings.TrimPrefix(u.Source, root))
		}
		if got != tt.want {
			t.Errorf("%s %s: got %q, want %q", tt.env, tt.line, got, tt.want)
		}
	}
}

func TestCaveat(t *testing.T) {
	for _, tt := range []struct{ line, env, want string }{
		{"claude", "CLAUDE_CODE_USE_BEDROCK=1", "CLAUDE_CODE_USE_BEDROCK"},
		{`claude --settings {"env":{"CLAUDE_CODE_USE_VERTEX":true}}`, "", "CLAUDE_CODE_USE_VERTEX"},
		{"claude", "CLAUDE_CODE_USE_BEDROCK=0", ""},
		{"claude --settings pipe", "CLAUDE_CONFIG_DIR=cfg", "regular file"},
		{"codex --oss", "", "model_providers"},
		{"codex -c model_provider=ollama", "", "model_providers"},
		{"codex", "", ""},
	} {
		agent, _ := recognise(t, tt.line, files{"repo/sub/cfg/settings.json": claudeSettings("u")}, tt.env)
		if !strings.Contains(agent.Caveat, tt.want) || (agent.Caveat == "") != (tt.want == "") {
			t.Errorf("%s %s: got caveat %q, want one with %q", tt.env, tt.line, agent.Caveat, tt.want)
		}
	}
}

// FuzzPoint checks that the proxy is the upstream of a command that Point changed.
func FuzzPoint(f *testing.F) {
	for _, line := range []string{
		"claude -p hi", "claude --settings " + claudeSettings("u"), "npm exec codex --",
		"codex -c", "codex exec -c model_provider=a.b --", `codex -c=openai_base_url="u"`,
	} {
		f.Add(line)
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, line string) {
		const url = "http://127.0.0.1:1/proxy"
		args := strings.Fields(line)
		agent := launch.Recognise(args, dir, nil)
		pointed := agent.Point(args, url, url)
		if slices.Equal(pointed, args) || agent.Caveat != "" {
			return
		}
		again := launch.Recognise(pointed, dir, nil)
		if again.Name != agent.Name {
			t.Fatalf("%q is %q, but %q is %q", args, agent.Name, pointed, again.Name)
		}
		for _, u := range again.Upstreams {
			if u.URL != url {
				t.Fatalf("%q calls %s", pointed, u.URL)
			}
		}
	})
}
