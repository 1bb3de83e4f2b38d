package agent

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/retake/retake/internal/run"
)

// Limits on a reply, in tokens.
const (
	// defaultOutput is sent to Anthropic, which needs a limit.
	defaultOutput = 32000
	// commonOutput is a limit that any model can meet.
	commonOutput = 4096

	defaultThinkingBudget = 4096
	minThinkingBudget     = 1024
)

// maxChatStops is how many stop sequences Chat Completions takes.
const maxChatStops = 4

// params chooses the settings of a request to model. A new conversation gets the
// model's defaults; a recorded one gets those of its own that the model accepts.
type params struct {
	model    run.Model
	recorded map[string]json.RawMessage
	format   run.Format // of recorded; empty in a new conversation
	roomy    bool       // lifts the limit on a reply as far as it goes
}

func (p params) get(name string) gjson.Result { return gjson.ParseBytes(p.recorded[name]) }

// number returns a recorded setting if it is a number.
func (p params) number(name string) field {
	if v := p.get(name); v.Type == gjson.Number {
		return literal(name, v.Raw)
	}
	return field{}
}

func (p params) fromOpenAI() bool {
	return p.format == run.FormatChat || p.format == run.FormatResponses
}

func (p params) stops(name string, limit int) field {
	var stops []json.RawMessage
	for _, v := range p.get("stop_sequences").Array() {
		if v.Str != "" && len(stops) < limit && (p.model.Format != run.FormatMessages || !blank(v.Str)) {
			stops = append(stops, run.Quote(v.Str))
		}
	}
	return field{name, array(stops...)}
}

// limit returns the most tokens that a reply may have, or 0 to leave that to the provider.
func (p params) limit() int64 {
	recorded := max(p.get("max_tokens").Int(), 0)
	if p.model.Format == run.FormatMessages {
		most := claudeOf(p.model.Name).maxOutput()
		if p.roomy {
			return most
		}
		return min(cmp.Or(recorded, defaultOutput), most)
	}
	// A limit meant for another kind of model may be more than this one has, or
	// leave it no room to reason.
	if p.roomy || p.reasons() && !p.fromOpenAI() || !p.reasons() && recorded > commonOutput {
		return 0
	}
	return recorded
}

// canGrow reports whether a reply could be given more room.
func (p params) canGrow() bool {
	before := p.limit()
	p.roomy = true
	return p.limit() != before
}

// anthropic returns the settings of a Messages request. The version of the API
// that the SDK speaks refuses temperature, top_p and top_k.
func (p params) anthropic(unthought bool) []field {
	fields := []field{count("max_tokens", p.limit()), p.stops("stop_sequences", len(p.recorded["stop_sequences"]))}
	recorded := p.get("thinking")
	if kind := recorded.Get("type").Str; p.format != "" && (p.fromOpenAI() || kind != "enabled" && kind != "adaptive") {
		return fields
	}
	budget := cmp.Or(recorded.Get("budget_tokens").Int(), defaultThinkingBudget)
	if budget >= p.limit() {
		budget = p.limit() / 2
	}
	switch v := claudeOf(p.model.Name); {
	case v >= claudeAdaptive:
		fields = append(fields, literal("thinking", `{"type":"adaptive"}`))
	case v >= claudeBudgeted && !unthought && budget >= minThinkingBudget:
		fields = append(fields, field{"thinking", object(str("type", "enabled"), count("budget_tokens", budget))})
	}
	return fields
}

func (p params) responses() []field {
	fields := []field{count("max_output_tokens", p.limit())}
	if !p.reasons() {
		return append(fields, p.number("temperature"), p.number("top_p"))
	}
	if effort := p.effort(); effort != "" {
		fields = append(fields, field{"reasoning", object(str("effort", effort))})
	}
	return append(fields, literal("include", `["reasoning.encrypted_content"]`))
}

func (p params) chat() []field {
	limit := count("max_tokens", p.limit())
	if isOpenAIs(p.model.Name) {
		limit.name = "max_completion_tokens"
	}
	if p.reasons() {
		return []field{limit, p.number("seed"), optional("reasoning_effort", p.effort())}
	}
	return []field{limit, p.number("seed"), p.number("temperature"), p.number("top_p"), p.stops("stop", maxChatStops)}
}

// reasons reports whether the model is one of OpenAI's that reason. They refuse
// sampling settings, and the others refuse settings for reasoning.
func (p params) reasons() bool {
	name := strings.TrimPrefix(strings.TrimPrefix(p.model.Name, "openai/"), "ft:")
	return isOSeries(name) || strings.HasPrefix(name, "codex-") || gptOf(name) >= 500 && !strings.Contains(name, "-chat")
}

// effort returns the recorded effort of reasoning, or the nearest that the model has.
func (p params) effort() string {
	if !p.fromOpenAI() {
		return ""
	}
	v := gptOf(strings.TrimPrefix(p.model.Name, "openai/"))
	switch effort := cmp.Or(p.get("thinking").Str, p.get("thinking").Get("effort").Str); {
	case effort == "minimal" && v != 500, effort == "none" && (v < 501 || v >= 600):
		return "low"
	case effort == "xhigh" && v < 502:
		return "high"
	case slices.Contains([]string{"none", "minimal", "low", "medium", "high", "xhigh"}, effort):
		return effort
	}
	return ""
}

// count returns a field for a number, or none for 0.
func count(name string, n int64) field {
	if n == 0 {
		return field{}
	}
	return literal(name, strconv.FormatInt(n, 10))
}

// A claude is the version of a Claude model, as 100*major + minor; 0 for any other model.
type claude int

// The first versions with each behaviour.
const (
	claudeBudgeted claude = 307
	claudeLong     claude = 405
	claudeAdaptive claude = 406
	claudeBound    claude = 501
)

func claudeOf(name string) claude {
	_, rest, ok := strings.Cut(name, "claude-")
	if !ok {
		return 0
	}
	return claude(versionIn(rest))
}

// bindsThinking reports whether the model refuses a thinking block once anything
// before it has changed.
func (v claude) bindsThinking() bool { return v >= claudeBound }

// maxOutput returns a limit on a reply that every model of the version accepts.
func (v claude) maxOutput() int64 {
	switch {
	case v >= claudeLong:
		return 64000
	case v >= claudeBudgeted:
		return defaultOutput
	case v == 300:
		return commonOutput
	}
	return 8192
}

func gptOf(name string) int {
	if rest, ok := strings.CutPrefix(name, "gpt-"); ok && isOpenAIs(name) {
		return versionIn(rest)
	}
	return 0
}

// versionIn returns the first version in a name, as 100*major + minor. A date is no minor version.
func versionIn(name string) int {
	words := append(strings.FieldsFunc(name, func(r rune) bool { return strings.ContainsRune("-.@:[", r) }), "")
	for i, word := range words {
		if major, err := strconv.Atoi(word); err == nil && len(word) == 1 {
			if minor, err := strconv.Atoi(words[i+1]); err == nil && len(words[i+1]) <= 2 {
				return 100*major + minor
			}
			return 100 * major
		}
	}
	return 0
}
