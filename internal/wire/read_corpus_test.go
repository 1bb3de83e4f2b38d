package wire_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/testenv"
	"github.com/retake/retake/internal/wire"
)

func TestViewOfRealTraffic(t *testing.T) {
	formats := map[string]run.Format{"anthropic": run.FormatMessages, "chat": run.FormatChat, "responses": run.FormatResponses}
	files, err := filepath.Glob(filepath.Join(testenv.Corpus(t), "wire", "*", "*.json"))
	if err != nil || len(files) == 0 {
		t.Fatalf("found %d conversations: %v", len(files), err)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			var conversation struct {
				Exchanges []struct{ Request, Response string }
			}
			data, err := os.ReadFile(file)
			if err == nil {
				err = json.Unmarshal(data, &conversation)
			}
			if err != nil {
				t.Fatal(err)
			}
			f := formats[filepath.Base(filepath.Dir(file))]
			var previous wire.Response
			for _, x := range conversation.Exchanges {
				request := wire.ReadRequest(f, []byte(x.Request))
				if request.Model == "" || wire.Prompt(request.Messages[:1]) == "" {
					t.Errorf("the request lacks a model or a prompt: %s", x.Request)
				}
				checkEcho(t, previous, request)
				previous = replyOf(f, x.Response)
				checkWholeReply(t, previous)
				checkRealStream(t, f, x.Response)
			}
		})
	}
}

func checkWholeReply(t *testing.T, r wire.Response) {
	t.Helper()
	wantStop, hasText := "end_turn", false
	for _, b := range r.Content {
		hasText = hasText || b.Type == wire.BlockText && b.Text != ""
	}
	for _, call := range r.Calls {
		if !call.Server {
			wantStop = "tool_use"
		}
		if call.Name == "" || call.CallID == "" || call.Arguments[0] != '{' || call.Server && (call.Unanswered || call.Result.Text() == "") {
			t.Errorf("incomplete call %+v", call)
		}
	}
	if r.StopReason != wantStop || !hasText && wantStop == "end_turn" || r.Error != "" ||
		r.ID == "" || r.ModelServed == "" || r.Usage.Input() == 0 || r.Usage.OutputTokens == 0 {
		t.Errorf("incomplete reply %s", viewJSON(t, r))
	}
}

// checkEcho compares a reply's calls with what the next request says they were.
func checkEcho(t *testing.T, reply wire.Response, next wire.Request) {
	t.Helper()
	var asked, echoed, answered string
	for _, call := range reply.Calls {
		if !call.Server {
			asked += call.CallID + call.Name + string(run.Canonical(call.Arguments))
		}
	}
	if asked == "" {
		return
	}
	n := len(next.Messages)
	var ids string
	for _, b := range next.Messages[n-2].Content {
		if b.Type == wire.BlockToolUse {
			echoed, ids = echoed+b.ID+b.Name+string(run.Canonical(b.Input)), ids+b.ID
		}
	}
	for _, b := range next.Messages[n-1].Content {
		answered += b.ToolUseID
	}
	if asked != echoed || ids != answered {
		t.Errorf("the reply asked for %s; the next request has %s and answers %s", asked, echoed, answered)
	}
}

func checkRealStream(t *testing.T, f run.Format, body string) {
	t.Helper()
	if got := wire.RelocateReply(f, []byte(body), []wire.Move{{From: "/app", To: "/b"}}); !bytes.Equal(got, []byte(body)) {
		t.Error("relocating changed a reply that has no path")
	}
	if json.Valid([]byte(body)) {
		return
	}
	if closing, closed := endingsOf(f, body); closing == 0 || closed != len(body) {
		t.Errorf("a stream of %d bytes was closing at %d and closed at %d", len(body), closing, closed)
	}
}
