package wire_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/retake/retake/internal/run"
	"github.com/retake/retake/internal/wire"
)

func sampleMoves() []wire.Move {
	return []wire.Move{
		{From: "/app", To: "/tmp/s"},
		{From: "/app/home/", To: "/app"},
		{From: `C:\new`, To: `D:\t`},
		{From: "/é😀", To: "/ü"},
		{From: "/q", To: `E:\"q"`},
	}
}

func TestRelocate(t *testing.T) {
	for _, c := range [][2]string{
		{`"/app /app/x /app/home/y /app/homes"`, `"/tmp/s /tmp/s/x /app/y /tmp/s/homes"`},
		{`"in\n/app\t/app. file:///app (/app) A=/app:/app\n+/app \u001b[1m/app"`, `"in\n/tmp/s\t/tmp/s. file:///tmp/s (/tmp/s) A=/tmp/s:/tmp/s\n+/tmp/s \u001b[1m/tmp/s"`},
		{`"\/app\/x file:\/\/\/app"`, `"\/tmp\/s\/x file:\/\/\/tmp\/s"`},
		{`"C:\\new\\x file:///C:/new"`, `"D:\\t\\x file:///D:/t"`},
		{`"{\"p\":\"C:\\\\new\\\\x\\n/app\"}"`, `"{\"p\":\"D:\\\\t\\\\x\\n/tmp/s\"}"`},
		{`"{\"code\":\"'C:\\\\\\\\new'\"}"`, `"{\"code\":\"'D:\\\\\\\\t'\"}"`},
		{`["/é😀","/\u00E9\ud83d\ude00","{\"p\":\"/\\u00e9\\ud83d\\ude00\"}"]`, `["/ü","/\u00fc","{\"p\":\"/\\u00fc\"}"]`},
		{`["/q","{\"p\":\"/q\"}"]`, `["E:\\\"q\"","{\"p\":\"E:\\\\\\\"q\\\"\"}"]`},
	} {
		if got := wire.Relocate([]byte(c[0]), sampleMoves()); string(got) != c[1] {
			t.Errorf("Relocate(%s)\n got %s\nwant %s", c[0], got, c[1])
		}
	}
	body := []byte(`"/application /x/app \/x\/app ./app ~/app ${X}/app /app.bak /app-2 /app\u00e9 \u00e9/app http://app </app> A+/app+ C:\new"`)
	if got := wire.Relocate(body, sampleMoves()); &got[0] != &body[0] {
		t.Errorf("Relocate changed what is not a moved path: %s", got)
	}
}

// streamedPaths returns a reply that thinks, says and asks for the same text in
// the given pieces.
func streamedPaths(f run.Format, pieces ...string) string {
	var events []string
	add := func(template string, pieces ...string) {
		for _, piece := range pieces {
			events = append(events, fmt.Sprintf(template, run.Quote(piece)))
		}
	}
	arguments := append(append([]string{`{"reasoning":"`}, pieces...), `"}`)
	switch f {
	case run.FormatMessages:
		add(`{"type":"content_block_start","index":0,"content_block":{"type":%s}}`, "thinking")
		add(`{"type":"content_block_delta","index":0,"delta":{"type":"thinking_delta","thinking":%s}}`, pieces...)
		add(`{"type":"content_block_start","index":1,"content_block":{"type":%s}}`, "text")
		add(`{"type":"content_block_delta","index":1,"delta":{"type":"text_delta","text":%s}}`, pieces...)
		add(`{"type":"content_block_start","index":2,"content_block":{"type":"tool_use","name":%s}}`, "f")
		add("{\"type\":\"content_block_delta\",\"index\":2,\r\ndata: \"delta\":{\"partial_json\":%s}}", arguments...)
	case run.FormatChat:
		add(`{"choices":[{"delta":{"reasoning":%[1]s,"content":%[1]s}}]}`, pieces...)
		add(`{"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"name":"f","arguments":%s}}]}}]}`, arguments...)
	default:
		add(`{"type":"response.output_item.added","output_index":0,"item":{"type":%s}}`, "reasoning")
		add(`{"type":"response.reasoning_summary_text.delta","output_index":0,"delta":%s}`, pieces...)
		add(`{"type":"response.output_text.delta","output_index":1,"delta":%s}`, pieces...)
		add(`{"type":"response.output_item.added","output_index":2,"item":{"type":"function_call","name":%s}}`, "f")
		add(`{"type":"response.function_call_arguments.delta","output_index":2,"delta":%s}`, arguments...)
	}
	return streamOf(events...)
}

func TestRelocateReplyAtEveryCut(t *testing.T) {
	const text, moved = "/app/x /apple /app", "/tmp/s/x /apple /tmp/s"
	const want = "thinking:" + text + " text:" + moved + ` f#{"reasoning":"` + moved + `"}`
	for _, f := range []run.Format{run.FormatMessages, run.FormatChat, run.FormatResponses} {
		for i := range len(text) {
			for j := i; j <= len(text); j++ {
				body := wire.RelocateReply(f, []byte(streamedPaths(f, text[:i], text[i:j], text[j:])), sampleMoves())
				if got := replySummary(replyOf(f, string(body))); got != want {
					t.Fatalf("%s cut at %d and %d:\n got %s\nwant %s", f, i, j, got, want)
				}
			}
		}
	}
}

func TestRelocateWholeReply(t *testing.T) {
	for f, template := range map[run.Format]string{
		run.FormatMessages:  ` {"content":[{"type":"thinking","thinking":"/app","signature":"/app"},{"type":"tool_use","input":{"thinking":"PATH"}}]}`,
		run.FormatChat:      `{"choices":[{"message":{"reasoning_details":[{"text":"/app"}],"content":"PATH"}}]}`,
		run.FormatResponses: streamOf(`{"type":"response.completed","response":{"output":[{"type":"reasoning","summary":["/app"]},{"input":"PATH"}]}}`),
		run.FormatPlain:     `{"text":"PATH"}`,
	} {
		got := wire.RelocateReply(f, []byte(strings.Replace(template, "PATH", "/app", 1)), sampleMoves())
		if want := strings.Replace(template, "PATH", "/tmp/s", 1); string(got) != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func FuzzRelocate(f *testing.F) {
	formats := []run.Format{run.FormatMessages, run.FormatChat, run.FormatResponses}
	f.Add([]byte(`["/q \/app /\u00e9\ud83d\ude00","{\"p\":\"C:\\\\new\"}"]`))
	for _, format := range formats {
		f.Add([]byte(streamedPaths(format, "/a", "pp /q")))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		outputs := [][]byte{wire.Relocate(body, sampleMoves())}
		for _, format := range formats {
			outputs = append(outputs, wire.RelocateReply(format, body, sampleMoves()))
		}
		for _, out := range outputs {
			if json.Valid(body) && !json.Valid(out) {
				t.Errorf("%s became %s", body, out)
			}
		}
	})
}
