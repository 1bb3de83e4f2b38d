package wire_test

import (
	"strings"
	"testing"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/wire"
)

// endingsOf feeds a stream byte by byte, and returns after how many it was
// first closing and closed; 0 means never.
func endingsOf(f run.Format, stream string) (closing, closed int) {
	w := wire.StreamWatcher{Format: f}
	for i := range len(stream) {
		ending := w.Feed([]byte{stream[i]})
		if ending >= wire.Closing && closing == 0 {
			closing = i + 1
		}
		if ending == wire.Closed {
			return closing, i + 1
		}
	}
	return closing, 0
}

func TestStreamWatcher(t *testing.T) {
	// A "|" stands after the byte that makes the stream closing. Each is closed by its last byte.
	for _, c := range []struct {
		format run.Format
		stream string
	}{
		{run.FormatChat, `data: {"choices":[{"delta":{"content":"data: [DONE]"},"finish_reason":null}],"error":null}` + "\n\n" +
			`data: {"choices":[{"finish_reason":"stop"}]}` + "\n|\n" + streamOf(`{"usage":{}}`, "[DONE]")},
		{run.FormatChat, "data: {\"choices\":\ndata: [{\"finish_reason\":\"stop\"}]}\n|\ndata:[DONE]\n\n"},
		{run.FormatChat, ": hi\r\n\r\ndata: [DONE]\r|\n\r\n"},
		{run.FormatChat, "data: [DONE]\r|\r"},
		{run.FormatChat, `data: {"error":{"message":"x"}}` + "\n|\n"},
		{run.FormatMessages, streamOf(`{"type":"message_delta","delta":{"stop_reason":null}}`) +
			`data: {"type":"message_delta","delta":{"stop_reason":"end_turn"}}` + "\n|\nevent: message_stop\n" + streamOf(`{"type":"message_stop"}`)},
		{run.FormatMessages, "event: error\n|data: overloaded\n\n"},
		{run.FormatResponses, streamOf(`{"type":"response.created","response":{"error":null}}`) + `data: {"type":"response.incomplete"}` + "\n|\n"},
	} {
		stream := strings.Replace(c.stream, "|", "", 1)
		if closing, closed := endingsOf(c.format, stream); closing != strings.Index(c.stream, "|") || closed != len(stream) {
			t.Errorf("%q was closing at %d and closed at %d", c.stream, closing, closed)
		}
	}
}

func FuzzStreamWatcher(f *testing.F) {
	for _, c := range replyCases() {
		f.Add([]byte(c.body+"data: [DONE]\r\n\r\n"), uint8(7))
	}
	f.Fuzz(func(t *testing.T, stream []byte, size uint8) {
		cut := wire.StreamWatcher{Format: run.FormatChat}
		whole := cut
		for at, step := 0, int(size)+1; at < len(stream); at += step {
			cut.Feed(stream[at:min(at+step, len(stream))])
		}
		if got, want := cut.Feed(nil), whole.Feed(stream); got != want {
			t.Errorf("in pieces the ending is %d, and at once %d", got, want)
		}
	})
}
