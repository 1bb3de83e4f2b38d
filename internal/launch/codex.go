package launch

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/retake/retake/internal/run"
)

const (
	codexSystemConfig = "/etc/codex/config.toml"
	// chatGPTBackend is where Codex sends model calls under a ChatGPT login.
	chatGPTBackend = "https://chatgpt.com/backend-api/codex"
)

func recogniseCodex(p process) Agent {
	a := Agent{Name: Codex}
	home := p.folder("CODEX_HOME", ".codex")
	config := readCodexConfig(p, home)

	provider := config.get("model_provider").value
	// Older versions keep their profiles within config.toml.
	profile, _ := lastOption(p.args, "--profile", "-p")
	if name := cmp.Or(profile.value, config.get("profile").value); name != "" {
		provider = cmp.Or(config.get("profiles", name, "model_provider").value, provider)
	}

	var url setting
	usesLogin := true
	switch {
	case slices.Contains(flags(p.args), "--oss"), provider == "ollama", provider == "lmstudio",
		provider == "amazon-bedrock":
		a.Caveat = "Codex does not let an argument move this built-in provider; " +
			"define the server under [model_providers] in config.toml to record its calls"
		return a
	case provider == "" || provider == "openai":
		url = config.get("openai_base_url")
	default:
		a.provider = provider
		url = config.get("model_providers", provider, "base_url")
		usesLogin = config.get("model_providers", provider, "requires_openai_auth").value == "true"
	}

	if url.value == "" && usesLogin && hasChatGPTLogin(p, home) {
		url = setting{chatGPTBackend, "Codex's ChatGPT login"}
	}
	if url.value == "" {
		url = setting{p.getenv("OPENAI_BASE_URL"), "OPENAI_BASE_URL"}
	}
	if url.value != "" {
		a.Upstreams = map[run.Provider]Upstream{run.OpenAI: {url.value, url.source}}
	}
	return a
}

// hasChatGPTLogin sees a login in auth.json, but not one in the system's keyring.
func hasChatGPTLogin(p process, home string) bool {
	headless := slices.ContainsFunc(flags(p.args), func(arg string) bool { return arg == "exec" || arg == "e" })
	if home == "" || headless && p.getenv("CODEX_API_KEY") != "" {
		return false
	}
	var auth struct {
		Mode   string    `json:"auth_mode"`
		Key    string    `json:"OPENAI_API_KEY"`
		Tokens *struct{} `json:"tokens"`
	}
	if json.Unmarshal(readSettings(filepath.Join(home, "auth.json")), &auth) != nil {
		return false
	}
	return strings.HasPrefix(auth.Mode, "chatgpt") || auth.Mode == "" && auth.Key == "" && auth.Tokens != nil
}

// pointCodex adds -c overrides right after the user's last, since the last
// counts, whichever subcommand it belongs to. Codex takes a value that is not
// TOML as a string, so a URL needs no quotes for a Windows shim to mangle.
func (a Agent) pointCodex(args []string, url string) []string {
	override := "openai_base_url=" + url
	switch {
	case strings.ContainsAny(a.provider, ".="): // -c has no way to quote these in a key
		override = fmt.Sprintf("model_providers={%q={base_url=%q}}", a.provider, url)
	case a.provider != "":
		override = "model_providers." + a.provider + ".base_url=" + url
	}
	last, _ := lastOption(args, "--config", "-c")
	return slices.Concat(args[:last.end], []string{"-c", override}, args[last.end:])
}

// A codexConfig lists the layers of Codex's configuration, the weakest first.
// A project's own .codex/config.toml is not one: it may not name a provider.
type codexConfig []layer

type layer struct {
	source string
	table  map[string]any
}

type setting struct{ value, source string }

func readCodexConfig(p process, home string) codexConfig {
	paths := []string{codexSystemConfig}
	if home != "" && !slices.Contains(flags(p.args), "--ignore-user-config") {
		paths = append(paths, filepath.Join(home, "config.toml"))
	}
	if profile, ok := lastOption(p.args, "--profile", "-p"); ok && home != "" {
		paths = append(paths, filepath.Join(home, profile.value+".config.toml"))
	}

	var config codexConfig
	for _, path := range paths {
		var table map[string]any
		if toml.Unmarshal(readSettings(path), &table) == nil {
			config = append(config, layer{path, table})
		}
	}
	for _, o := range options(p.args, "--config", "-c") {
		if key, value, ok := strings.Cut(o.value, "="); ok {
			key = strings.TrimSpace(key)
			config = append(config, layer{"-c " + key, parseOverride(key, strings.TrimSpace(value))})
		}
	}
	return config
}

// parseOverride returns the table that "-c key=text" stands for.
func parseOverride(key, text string) map[string]any {
	var parsed map[string]any
	var value any = strings.Trim(text, `"'`)
	if toml.Unmarshal([]byte("v = "+text), &parsed) == nil {
		value = parsed["v"]
	}
	var table map[string]any
	for _, name := range slices.Backward(strings.Split(key, ".")) {
		table = map[string]any{name: value}
		value = table
	}
	return table
}

// get returns the strongest value at a path, as text. It is zero if there is none.
func (c codexConfig) get(path ...string) setting {
	for _, l := range slices.Backward(c) {
		var value any = l.table
		for _, name := range path {
			table, _ := value.(map[string]any)
			value = table[name]
		}
		if value != nil {
			return setting{fmt.Sprint(value), l.source}
		}
	}
	return setting{}
}
