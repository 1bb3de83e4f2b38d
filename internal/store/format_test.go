package store

import (
	"bytes"
	"encoding/hex"
	"testing"

	"github.com/retake/retake/internal/run"
)

// These bytes are in people's stores: a change here needs a migration.
func TestFormatsAreFrozen(t *testing.T) {
	if got, want := run.Sum([]byte(phrases)).String(), "e8fe1953db9138b62762901e1c8836f7d97711810c5d7e8e6cd65f89ca404748"; got != want {
		t.Errorf("the phrases have hash %s, want %s", got, want)
	}
	short := newShorthand().write(nil, []byte("{\"snapshot\":\"00112233445\xff"))
	if got, want := hex.EncodeToString(short), "7bfd05fe05001122334435ffff"; got != want {
		t.Errorf("shorthand is %s, want %s", got, want)
	}
	record, err := EncodeEvent(run.Event{Type: run.TypeToolCall, ID: "a", Number: 1, Tool: &run.ToolCall{
		Name: "<ls>", Arguments: []byte(`{"a": 1}`), Result: run.Result{Output: []byte(`"\u003c>"`)},
	}})
	want := `{"type":"tool_call","id":"a","number":1,"timestamp":0,"tool":{"name":"<ls>","arguments":null,"result":{"output":null}}}` +
		"\n{\"a\": 1}\x00\"\\u003c>\""
	if err != nil || string(record) != want {
		t.Errorf("the record is %q, %v; want %q", record, err, want)
	}
}

func FuzzShorthand(f *testing.F) {
	f.Add([]byte(phrases))
	f.Add(bytes.Repeat([]byte("0123456789abcdef"), 40))
	f.Add([]byte("\xfd\x01\xfe\x02ab\xff\xff\xfe\x09"))
	s, c := newShorthand(), newCodec()
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = s.read(data)
		if got, err := s.read(s.write(nil, data)); err != nil || !bytes.Equal(got, data) {
			t.Errorf("shorthand gave back %q, %v", got, err)
		}
		if got, err := c.expand(c.compress(0, data)); err != nil || !bytes.Equal(got, data) {
			t.Errorf("compression gave back %q, %v", got, err)
		}
	})
}

func FuzzDecodeEvent(f *testing.F) {
	f.Add([]byte(`{"type":"llm_call","exchange":{"format":"chat"}}` + "\nreply"))
	f.Add([]byte(`{"type":"tool_call","tool":{"name":"ls"}}` + "\n{}\x00[1, 2]"))
	f.Add([]byte(`{"type":"runtime","runtime":{"kind":"now","value":1},"extra":{"a":[ ]}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		e, err := DecodeEvent(data)
		if err != nil {
			return
		}
		first, err := EncodeEvent(e)
		if err != nil {
			t.Fatal(err)
		}
		if e, err = DecodeEvent(first); err != nil {
			t.Fatal(err)
		}
		// A fork shares an event only if it encodes to the same bytes again.
		if second, err := EncodeEvent(e); err != nil || !bytes.Equal(first, second) {
			t.Errorf("%q became %q, %v", first, second, err)
		}
	})
}
