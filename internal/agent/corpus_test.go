package agent_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/testenv"
	"github.com/retake/retake/internal/wire"
)

type realExchange struct {
	Request, Response string
	ContentType       string `json:"content_type"`
}

func eachRealConversation(t *testing.T, test func(*testing.T, run.Format, []realExchange)) {
	for folder, f := range map[string]run.Format{"anthropic": run.FormatMessages, "chat": run.FormatChat, "responses": run.FormatResponses} {
		files, err := filepath.Glob(filepath.Join(testenv.Corpus(t), "wire", folder, "*.json"))
		if err != nil || len(files) == 0 {
			t.Fatalf("found %d conversations in %s: %v", len(files), folder, err)
		}
		for _, file := range files {
			t.Run(folder+"/"+filepath.Base(file), func(t *testing.T) {
				var conversation struct{ Exchanges []realExchange }
				data, err := os.ReadFile(file)
				must(t, err)
				must(t, json.Unmarshal(data, &conversation))
				test(t, f, conversation.Exchanges)
			})
		}
	}
}

func TestRealRepliesGoBackIntact(t *testing.T) {
	sealed := regexp.MustCompile(`"(?:signature|data)": ?"([\w+/=-]{40,})"`)
	eachRealConversation(t, func(t *testing.T, f run.Format, exchanges []realExchange) {
		var served atomic.Int64
		first := wire.ReadRequest(f, []byte(exchanges[0].Request))
		loop, tape := calling(run.Model{Format: f, Name: first.Model}, serve(t, func(w http.ResponseWriter, _ *http.Request) {
			x := realExchange{Response: finalReply(f)}
			if n := int(served.Add(1)); n <= len(exchanges) {
				x = exchanges[n-1]
			}
			w.Header().Set("Content-Type", x.ContentType)
			fmt.Fprint(w, x.Response)
		}))
		for _, tool := range first.Tools {
			loop.Tools = append(loop.Tools, echo(tool.Name))
		}
		loop.Next = func() (string, bool) { return "and then?", len(tape.requests) <= len(exchanges) }
		answer, err := loop.Run(t.Context(), first.Messages)
		must(t, err)
		wantEqual(t, "outcome", []any{answer, len(tape.requests)}, []any{"done", len(exchanges) + 1})

		asked := 0
		for i, x := range exchanges {
			reply := wire.ReadResponse(&run.Exchange{Format: f, Response: []byte(x.Response)})
			if f == run.FormatResponses {
				// Some were recorded without encrypted reasoning, which only a stored response can refer to.
				reply.Content = slices.DeleteFunc(reply.Content, func(b wire.Block) bool { return b.Type == wire.BlockThinking && b.Signature == "" })
			}
			messages := wire.ReadRequest(f, []byte(tape.requests[i+1])).Messages
			wantEqual(t, "the reply as it goes back", gist(messages[len(messages)-2].Content), gist(reply.Content))
			for _, match := range sealed.FindAllStringSubmatch(x.Response, -1) {
				wantIn(t, tape.requests[i+1], match[1])
			}
			for _, call := range reply.Calls {
				if !call.Server {
					asked++
				}
			}
		}
		wantEqual(t, "tool calls", len(tape.calls), asked)
	})
}

// gist lists what blocks hold, less blank text, which providers refuse.
func gist(blocks []wire.Block) []string {
	var out []string
	for _, b := range blocks {
		if b.Type != wire.BlockText || strings.TrimSpace(b.Text) != "" {
			out = append(out, fmt.Sprint(b.Type, b.Text, b.Thinking, b.Signature, b.ID, b.Name, string(run.Canonical(b.Input)), string(run.Canonical(b.Raw))))
		}
	}
	return out
}

func TestRealConversationsGoOnWithAnyProvider(t *testing.T) {
	eachRealConversation(t, func(t *testing.T, f run.Format, exchanges []realExchange) {
		recorded := wire.ReadRequest(f, []byte(exchanges[len(exchanges)-1].Request))
		for _, m := range models {
			sent := wire.ReadRequest(m.Format, []byte(firstRequest(t, m, f, recorded)))
			wantEqual(t, "prompt and turns", []any{sent.System, len(sent.Messages)}, []any{recorded.System, len(recorded.Messages)})
		}
	})
}

func TestChatExtrasGoBack(t *testing.T) {
	var stream strings.Builder
	for _, delta := range []string{
		`{"reasoning_content":"one ","reasoning_details":[{"type":"reasoning.text","text":"one ","signature":""}]}`,
		`{"reasoning_content":"two","reasoning_details":[{"type":"reasoning.text","text":"two","signature":"S"},{"type":"reasoning.encrypted","data":"D"}]}`,
		`{"tool_calls":[{"index":0,"id":"c","function":{"name":"a","arguments":"{"}}]}`,
		`{"tool_calls":[{"index":0,"function":{"arguments":"}"},"extra_content":{"google":{"thought_signature":"G"}}}]},"finish_reason":"tool_calls"`,
	} {
		fmt.Fprintf(&stream, "data: {\"choices\":[{\"delta\":%s}]}\n\n", delta)
	}
	loop, tape := replaying(local, stream.String(), finalReply(run.FormatChat))
	_, err := loop.Run(t.Context(), goal("go"))
	must(t, err)
	wantEqual(t, "message", gjson.Get(tape.requests[1], "messages.1").Raw, `{"role":"assistant",`+
		`"tool_calls":[{"id":"c","type":"function","function":{"name":"a","arguments":"{}"},"extra_content":{"google":{"thought_signature":"G"}}}],`+
		`"reasoning_content":"one two",`+
		`"reasoning_details":[{"type":"reasoning.text","text":"one two","signature":"S"},{"type":"reasoning.encrypted","data":"D"}]}`)
}
