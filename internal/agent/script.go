package agent

import (
	"bytes"
	"fmt"
	"io"
	"net/http"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/wire"
)

// A Script stands in for a model. It returns the text and tool_use blocks of its
// reply to a request. A call with no ID gets one made from its place in the conversation.
type Script func(wire.Request) []wire.Block

// Scripted returns a connection that s answers, in process. It speaks streamed
// Anthropic Messages, so its replies pass through the SDK and the tape as a real
// model's do. It reports no tokens.
func Scripted(s Script) Connection {
	return Connection{BaseURL: nowhere, Key: placeholderKey, Transport: scriptedTransport(s), where: "a scripted model, in this process"}
}

type scriptedTransport Script

func (s scriptedTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	var body []byte
	if req.Body != nil {
		defer req.Body.Close()
		var err error
		if body, err = io.ReadAll(req.Body); err != nil {
			return nil, fmt.Errorf("read the request to the scripted model: %w", err)
		}
	}
	r := wire.ReadRequest(run.FormatMessages, body)
	stream := scriptedStream(len(r.Messages), s(r))
	return &http.Response{
		Status: "200 OK", StatusCode: http.StatusOK, Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header:        http.Header{"Content-Type": {"text/event-stream"}},
		Body:          io.NopCloser(bytes.NewReader(stream)),
		ContentLength: int64(len(stream)),
		Request:       req,
	}, nil
}

// scriptedStream writes the reply to a conversation of n messages.
func scriptedStream(n int, blocks []wire.Block) []byte {
	var out []byte
	event := func(kind, members string, args ...any) {
		out = fmt.Appendf(out, "event: %s\ndata: {\"type\":%[1]q%s}\n\n", kind, fmt.Sprintf(members, args...))
	}
	event("message_start", `,"message":{"id":"msg_scripted_%d","type":"message","role":"assistant","model":%q,`+
		`"content":[],"stop_reason":null,"stop_sequence":null,"usage":{"input_tokens":0,"output_tokens":0}}`, n, run.ScriptedName)
	stop := "end_turn"
	for i, b := range blocks {
		if b.Type == wire.BlockToolUse {
			if stop = "tool_use"; b.ID == "" {
				b.ID = fmt.Sprintf("toolu_scripted_%d_%d", n, i)
			}
			event("content_block_start", `,"index":%d,"content_block":{"type":"tool_use","id":%s,"name":%s,"input":{}}`,
				i, run.Quote(b.ID), run.Quote(b.Name))
			event("content_block_delta", `,"index":%d,"delta":{"type":"input_json_delta","partial_json":%s}`, i, run.Quote(string(b.Input)))
		} else {
			event("content_block_start", `,"index":%d,"content_block":{"type":"text","text":""}`, i)
			event("content_block_delta", `,"index":%d,"delta":{"type":"text_delta","text":%s}`, i, run.Quote(b.Text))
		}
		event("content_block_stop", `,"index":%d`, i)
	}
	event("message_delta", `,"delta":{"stop_reason":%q,"stop_sequence":null},"usage":{"output_tokens":0}`, stop)
	event("message_stop", "")
	return out
}
