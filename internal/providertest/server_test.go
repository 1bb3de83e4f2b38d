package providertest_test

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/tidwall/gjson"

	"github.com/retake/retake/internal/providertest"
)

// The end-to-end tests check the replies, by having the official SDKs read them.

// post sends a compressed request, and returns the reply's status and body.
func post(t *testing.T, url, body string) (int, string) {
	t.Helper()
	var packed bytes.Buffer
	z := gzip.NewWriter(&packed)
	if _, err := io.WriteString(z, body); err != nil || z.Close() != nil {
		t.Fatal("compress the request:", err)
	}
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url, &packed)
	if err != nil {
		t.Fatal(err)
	}
	req.Header.Set("Content-Encoding", "gzip")
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	if err != nil {
		t.Fatal(err)
	}
	return resp.StatusCode, string(reply)
}

func callsTool(providertest.Turn) providertest.Reply {
	return providertest.Reply{Calls: []providertest.Call{{ID: "c", Name: "look"}}}
}

func TestTurnIsAlikeInEveryFormat(t *testing.T) {
	s := providertest.New(t, callsTool)
	const head = `{"model":"m",`
	_, first := post(t, s.URL+"/v1/responses", head+`"input":"Hi"}`)
	for _, r := range []struct{ path, body string }{
		{"/v1/messages", `"system":[{"type":"text","text":"Be brief."}],"tools":[{"name":"look"}],"messages":[
			{"role":"user","content":"Hi"},
			{"role":"assistant","content":[{"type":"tool_use","id":"c","name":"look","input":{}}]},
			{"role":"user","content":[{"type":"tool_result","tool_use_id":"c","content":"seen"}]}]}`},
		{"/chat/completions", `"tools":[{"type":"function","function":{"name":"look"}}],"messages":[
			{"role":"system","content":"Be brief."},{"role":"user","content":"Hi"},
			{"role":"assistant","content":null,"tool_calls":[{"id":"c","function":{"name":"look"}}]},
			{"role":"tool","tool_call_id":"c","content":"seen"}]}`},
		{"/prefix/v1/responses", `"instructions":"Be brief.","tools":[{"type":"function","name":"look"}],
			"previous_response_id":` + gjson.Get(first, "id").Raw + `,
			"input":[{"type":"function_call_output","call_id":"c","output":"seen"}]}`},
	} {
		if status, reply := post(t, s.URL+r.path, head+r.body); status != http.StatusOK {
			t.Fatalf("%s: %d %s", r.path, status, reply)
		}
		turns := s.Turns()
		want := providertest.Turn{
			N: len(turns), Body: []byte(head + r.body), Model: "m", System: "Be brief.", User: []string{"Hi"},
			Tools: []string{"look"}, Results: []providertest.Result{{CallID: "c", Name: "look", Text: "seen"}},
		}
		if diff := cmp.Diff(want, turns[len(turns)-1], cmpopts.IgnoreFields(want, "Format", "Header", "URL")); diff != "" {
			t.Errorf("%s (-want +got):\n%s", r.path, diff)
		}
	}
}

func TestRequestsThatAreNotTurns(t *testing.T) {
	s := providertest.New(t, callsTool)
	for _, tt := range []struct {
		path, body string
		status     int
		want       string
	}{
		{"/v1/messages/count_tokens", `{}`, 200, `"input_tokens":1`},
		{"/v1/embeddings", `{"input":["a","b"]}`, 200, `"index":1`},
		{"/v1/responses", `{"previous_response_id":"gone"}`, 400, "not found"},
		{"/v1/messages", `{`, 400, `"type":"error"`},
		{"/v1/other", `{}`, 404, "no endpoint"},
	} {
		if status, reply := post(t, s.URL+tt.path, tt.body); status != tt.status || !strings.Contains(reply, tt.want) {
			t.Errorf("%s: got %d %s, want %d with %s", tt.path, status, reply, tt.status, tt.want)
		}
	}
	if turns := s.Turns(); len(turns) != 0 {
		t.Errorf("got %d turns, want none", len(turns))
	}
}
