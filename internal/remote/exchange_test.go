package remote

import (
	"net/url"
	"strings"
	"testing"
)

func TestRequestsGoOnlyToTheRecorder(t *testing.T) {
	tape := Tape{URL: "http://127.0.0.1:4010"}
	for from, want := range map[string]string{
		"http://127.0.0.1:4010/anthropic/v1/messages":     "http://127.0.0.1:4010/anthropic/v1/messages",
		"http://localhost:4010/v1/responses":              "http://localhost:4010/v1/responses",
		"https://api.anthropic.com/v1/messages?beta=true": "http://127.0.0.1:4010/anthropic/messages?beta=true",
		"https://api.openai.com/v1/models/a%2Fb":          "http://127.0.0.1:4010/openai/v1/models/a%2Fb",
		"https://gateway.example/v1/chat/completions":     "",
		"http://localhost:11434/v1/chat/completions":      "",
	} {
		u, err := url.Parse(from)
		if err != nil {
			t.Fatal(err)
		}
		got, err := tape.target(u)
		if want == "" && (err == nil || !strings.Contains(err.Error(), "OPENAI_BASE_URL")) || want != "" && (err != nil || got.String() != want) {
			t.Errorf("%s goes to %v, %v; want %q", from, got, err, want)
		}
	}
}
