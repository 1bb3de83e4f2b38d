package retake_test

import (
	"context"
	"crypto/rand"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/openai/openai-go/v3"
	openaioption "github.com/openai/openai-go/v3/option"

	"github.com/retake/retake"
	"github.com/retake/retake/internal/providertest"
)

// newProvider starts a scripted model that calls stock if it may, and then repeats
// the result in words that only a replay can give again.
func newProvider(t *testing.T) *providertest.Server {
	p := providertest.New(t, func(turn providertest.Turn) providertest.Reply {
		switch {
		case len(turn.Results) > 0:
			return providertest.Reply{Text: turn.Model + " saw " + turn.Results[0].Text + " " + rand.Text()}
		case len(turn.Tools) > 0:
			return providertest.Reply{Calls: []providertest.Call{{Name: "stock", Arguments: `{"sku":"a"}`}}}
		}
		return providertest.Reply{Text: turn.Model + " heard " + turn.User[0] + " " + rand.Text()}
	})
	for _, pair := range p.Env() {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
	}
	return p
}

func starts(t *testing.T, got, want string) {
	t.Helper()
	if !strings.HasPrefix(got, want) {
		t.Errorf("got %q, want it to start with %q", got, want)
	}
}

// The SDKs are given a context that has no run: the client alone must hold them to it.
func askAnthropic(ctx context.Context, prompt string) (string, error) {
	client := anthropic.NewClient(anthropicoption.WithHTTPClient(retake.Client(ctx)), anthropicoption.WithMaxRetries(0))
	m, err := client.Messages.New(context.Background(), anthropic.MessageNewParams{
		Model: "claude-a", MaxTokens: 100, Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock(prompt))},
	})
	if err != nil {
		return "", err
	}
	return m.Content[0].Text, nil
}

func askOpenAI(ctx context.Context, prompt string) (text string, err error) {
	client := openai.NewClient(openaioption.WithHTTPClient(retake.Client(ctx)), openaioption.WithMaxRetries(0))
	stream := client.Chat.Completions.NewStreaming(context.Background(), openai.ChatCompletionNewParams{
		Model: "gpt-a", Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage(prompt)},
	})
	defer stream.Close()
	for stream.Next() {
		for _, choice := range stream.Current().Choices {
			text += choice.Delta.Content
		}
	}
	return text, stream.Err()
}

func TestClient(t *testing.T) {
	for _, c := range []struct {
		own, other string
		ask        func(context.Context, string) (string, error)
	}{{"anthropic", "openai", askAnthropic}, {"openai", "anthropic", askOpenAI}} {
		t.Run(c.own, func(t *testing.T) {
			provider, s := newProvider(t), newShelf(t)
			summary := retake.NewTool("summary", "", func(ctx context.Context, _ struct{}) (string, error) { return c.ask(ctx, "sum up") })
			var answer string
			asking := func(prompt string) program {
				return func(ctx context.Context) (err error) {
					if _, err = summary.Call(ctx, struct{}{}); err == nil {
						answer, err = c.ask(ctx, prompt)
					}
					return err
				}
			}
			p := asking("the red kettle")
			s.record(p)
			equal(t, "events", s.timeline("base"), "llm_call* summary llm_call")
			first := answer
			s.replay("base", p)
			equal(t, "the replay's answer", answer, first)

			_, err := retake.Replay(t.Context(), "base", s.as(""), asking("the blue kettle"))
			says(t, err, "at event 3", "the [-red-]{+blue+} kettle")
			ignoring := retake.Options{Store: s.dir, Ignore: []string{"/red|blue/"}}
			_, err = retake.Replay(t.Context(), "base", ignoring, asking("the blue kettle"))
			equal(t, "with a rule", err, nil)
			_, err = retake.Fork(t.Context(), "base", retake.Edit{At: 3, Model: c.other + "/b"}, s.as(""), p)
			says(t, err, "cannot be made to use "+c.other+"/b")
			equal(t, "model calls", len(provider.Turns()), 2)

			s.fork("fork", retake.Edit{At: 3, Model: c.own + "/b"}, p)
			starts(t, answer, "b heard the red kettle")
			s.replay("fork", p)
			equal(t, "model calls", len(provider.Turns()), 3)
		})
	}
}

func TestAgent(t *testing.T) {
	for _, c := range []struct{ model, name, key, other, otherName, otherKey string }{
		{"claude-a", "claude-a", "ANTHROPIC_API_KEY", "gpt-b", "gpt-b", "OPENAI_API_KEY"},
		{"openai/local", "local", "OPENAI_API_KEY", "anthropic/b", "b", "ANTHROPIC_API_KEY"},
	} {
		t.Run(c.model, func(t *testing.T) {
			provider, s := newProvider(t), newShelf(t)
			var runs atomic.Int32
			var answer string
			p := func(ctx context.Context) (err error) {
				answer, err = retake.Agent{System: "Count.", Tools: []retake.Tool{stockTool(&runs)}}.Run(ctx, "Is a in stock?")
				return err
			}
			t.Setenv("RETAKE_MODEL", c.model)
			s.record(p)
			starts(t, answer, c.name+` saw {"stock":7,"extra":2}`)
			equal(t, "events", s.timeline("base"), "llm_call stock llm_call")
			answers := map[string]string{"base": answer}

			os.Unsetenv("RETAKE_MODEL")
			s.fork("output", retake.Edit{At: 2, Output: new(`{"stock": 0}`), System: new("Be brief.")}, p)
			starts(t, answer, c.name+` saw {"stock": 0}`)
			equal(t, "system", provider.Turns()[2].System, "Be brief.")
			answers["output"] = answer

			s.fork("name", retake.Edit{At: 1, Model: "obscure"}, p)
			starts(t, answer, "obscure saw")
			equal(t, "format", provider.Turns()[3].Format, provider.Turns()[0].Format)
			answers["name"] = answer

			os.Unsetenv(c.key)
			r, err := retake.Fork(t.Context(), "base", retake.Edit{At: 2, Error: new("down")}, s.as("keyless"), p)
			says(t, err, "set "+c.key)
			equal(t, "a fork with no key", r, retake.Result{})
			equal(t, "stored", s.timeline("keyless"), "no run")
			s.fork("model", retake.Edit{At: 3, Model: c.other}, p)
			starts(t, answer, c.otherName+` saw {"stock":7,"extra":2}`)
			answers["model"] = answer

			os.Unsetenv(c.otherKey)
			for id, want := range answers {
				s.replay(id, p)
				equal(t, "the replay of "+id, answer, want)
			}
			says(t, p(t.Context()), "ANTHROPIC_API_KEY or OPENAI_API_KEY")
			equal(t, "model calls", len(provider.Turns()), 6)
			equal(t, "runs", runs.Load(), 2)
		})
	}
}
