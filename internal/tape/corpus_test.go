package tape_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/retake/retake/internal/testenv"
)

type corpusExchange struct {
	Path, Request, Response string
	Status                  int
	ContentType             string `json:"content_type"`
}

func TestRealConversations(t *testing.T) {
	files, err := filepath.Glob(filepath.Join(testenv.Corpus(t), "wire", "*", "*.json"))
	must(t, err)
	wantEqual(t, "conversations", len(files), 174)
	// Counted from the text, apart from package wire.
	resultIDs := regexp.MustCompile(`"(?:tool_use_id|tool_call_id)":"([^"]*)"|"call_id":"([^"]*)","output"`)
	callIDs := regexp.MustCompile(`"((?:srv)?toolu_\w+|ws_\w+|call_[0-9A-Za-z]{8,})"`)
	r, results := newRig(t), 0
	for _, file := range files {
		var conversation struct{ Exchanges []corpusExchange }
		data, err := os.ReadFile(file)
		must(t, err)
		must(t, json.Unmarshal(data, &conversation))
		exchanges, name := conversation.Exchanges, filepath.Base(file)

		var served atomic.Int32
		provider := server(t, func(w http.ResponseWriter, req *http.Request) {
			x := exchanges[served.Add(1)-1]
			body, _ := io.ReadAll(req.Body)
			wantEqual(t, name+": forwarded", req.URL.Path+string(body), x.Path+x.Request)
			w.Header().Set("Content-Type", x.ContentType)
			w.WriteHeader(x.Status)
			for chunk := range slices.Chunk([]byte(x.Response), 997) {
				_, _ = w.Write(chunk)
				w.(http.Flusher).Flush()
			}
		})
		agent := func(c *client) {
			for _, x := range exchanges {
				a := c.post(x.Path, x.Request)
				wantEqual(t, name+": reply", fmt.Sprint(a.status, a.header.Get("Content-Type"), a.body, a.err), fmt.Sprint(x.Status, x.ContentType, x.Response, nil))
			}
		}
		base := r.record(provider, agent)
		wantIdentical(t, r.replay(base, agent))

		answered, called := map[string]bool{}, map[string]bool{}
		for _, e := range base.Events {
			if e.Tool != nil {
				called[e.Tool.CallID] = true
				answered[e.Tool.CallID] = !e.Tool.Unanswered && e.Tool.Result.Text() != ""
			} else if e.Exchange.Error != "" {
				t.Errorf("%s: event %d: %s", name, e.Number, e.Exchange.Error)
			}
		}
		for _, x := range exchanges {
			for _, m := range resultIDs.FindAllStringSubmatch(x.Request, -1) {
				results++
				if id := m[1] + m[2]; !answered[id] {
					t.Errorf("%s: the result of %s is no event", name, id)
				}
			}
			for _, m := range callIDs.FindAllStringSubmatch(x.Response, -1) {
				if !called[m[1]] {
					t.Errorf("%s: the call %s is no event", name, m[1])
				}
			}
		}
	}
	if results < 100 {
		t.Errorf("only %d results were checked", results)
	}
	t.Logf("%d tool results", results)
}
